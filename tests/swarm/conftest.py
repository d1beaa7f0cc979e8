from pathlib import Path

import pytest

import pipeline
from pipeline.environments.base import Environment

WORLDS = str(Path(__file__).with_name("worlds.py"))


@pytest.fixture(scope="module")
def worlds():
    pipeline.load_plugins([WORLDS])
    yield WORLDS
    del Environment.registered()["ledge"]
