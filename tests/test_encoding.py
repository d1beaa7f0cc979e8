"""Features for users' own code."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.kernels.compiled import interpreted
from tests.studies import ROOT, TILES, train


def test_the_example_fits_the_sinc():
    found = runpy.run_path(str(ROOT / "examples/fit_sinc.py"))
    assert found["error"] < 0.1 * found["truth"].std() and Path("sinc.png").exists()


@interpreted()
def test_the_vectors_are_those_that_a_learners_weights_apply_to():
    ace = {"name": "ace", "gamma": 0.9, "alpha_actor": 1, "alpha_critic": 0.1}
    runs = train("mountain_car", ace, features=TILES, steps=50, debug=True)
    seen = np.array([[-0.5, 0.0], [-0.45, 0.01], [0.3, -0.02]])
    odds = np.exp(pipeline.Encoder(TILES, "mountain_car")(seen) @ runs.weights()[-1].T)
    expected = runs.policy().probabilities(seen)
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected)
    assert expected.std() > 0.01


@interpreted()
def test_a_gymnasium_space_or_environment_will_do_and_shapes_are_kept():
    for space in (gymnasium.spaces.Discrete(16), gymnasium.make("FrozenLake-v1")):
        encoder = pipeline.Encoder("one_hot", space)
        np.testing.assert_array_equal(encoder(3), np.eye(16)[3])
        np.testing.assert_array_equal(encoder([3, 5]), np.eye(16)[[3, 5]])
        assert [part.tolist() for part in encoder.sparse([[3], [5]])] == [[[3], [5]], [[1], [1]]]


@pytest.mark.parametrize(
    ("features", "space", "seen", "words"),
    [
        ("one_hot", "collision", 8, r"\[8.0\] is not in"),
        (TILES, "mountain_car", [0, np.nan], "is not in"),
        (TILES, "mountain_car", [0, 0, 0], r"shape \(..., 2\)"),
        (TILES | {"tilings": 0}, "mountain_car", [0, 0], "features.tilings: found 0"),
    ],
)
def test_mistakes_are_named(features, space, seen, words):
    with pytest.raises(UserError, match=words):
        pipeline.Encoder(features, space)(seen)
