"""Studies that the report's tests share."""

import contextlib

import pytest

from tests import studies
from tests.report.cases import CLIFF, PUDDLES


def shared(factory, section, name):
    with contextlib.chdir(factory.mktemp(name)):
        return studies.run(section, "aggregate", name)


@pytest.fixture(scope="session")
def puddles(tmp_path_factory):
    return shared(tmp_path_factory, PUDDLES, "puddles")


@pytest.fixture(scope="session")
def cliff(tmp_path_factory):
    return shared(tmp_path_factory, CLIFF, "cliff")
