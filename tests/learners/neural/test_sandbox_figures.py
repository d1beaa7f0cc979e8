"""The figures in docs/neural.md, from config/sandbox.yaml at its own size."""

import numpy as np
import pytest

from pipeline.config.yaml_file import Document
from tests import studies

pytest.importorskip("equinox")
pytestmark = pytest.mark.slow


def series(name):
    config = Document(str(studies.ROOT / "config/sandbox.yaml")).data
    study = studies.run(config["experiments"][name], "learn", seed=config["seed"])
    return [study[next(iter(study))].series(0, run) for run in range(10)]


@pytest.mark.parametrize(("name", "most"), [("a2c_coordinates", 7.6), ("a2c_planes", 3.9)])
def test_a2c_finds_short_ways(name, most):
    lengths = np.array([run["episode_length"] for run in series(name)])
    assert lengths.shape == (10, 5000)
    assert lengths[:, -833:].mean() <= most


@pytest.mark.parametrize("name", ["cloning_coordinates", "cloning_planes"])
def test_cloning_picks_optimal_actions(name):
    assert min(run["test_accuracy"][-1] for run in series(name)) > 0.99
