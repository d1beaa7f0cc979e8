"""Users' rules and features cannot go wrong unseen."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pipeline
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.kernels.sparse import FeatureVector
from tests.studies import TILES, train

pytestmark = pytest.mark.usefixtures("forget_plugins")

PLUGIN = """
import random

import numba
import numpy as np
from numpy.random import rand

from pipeline.features.tile_coding import TileCoding
from pipeline.plugin import Critic, Features, Greedy, StepLearner, clip, compiled

TABLE = np.arange(3.0)

@numba.extending.register_jitable
def innermost(values, at):
    return values[at]  # innermost

@numba.njit(inline="always")
def inner(values, at):
    return values[at] + 0.0 * innermost(values, 2 * at)  # inner

@numba.njit("int64(int64)")
def outer(at):
    return inner(TABLE * 1.5, at)

@compiled
def noise():
    return rand()  # alias

class Rule(StepLearner):
    name, evaluated_as = "rule", Greedy
    growth: float = 1.0
    def setup(self, block):
        self.weights, self.x = block.weights(self.features, block.actions), self.features.vector()
        self.pi, self.state, self.random = block.rows(block.actions), block.rows(20), block.random()
        self.state.array[:] = 1.0
    def behave(self, observation):  # behave
        for k in range(len(self.pi)):
            self.pi[k] = self.state[0] / self.state[0] / len(self.pi) * self.share
        return self.pi
    def update(self, t):  # update
        self.state[self.row] *= self.growth
        if self.leak:
            self.state[self.row] += self.state[self.row] * 0.0
        self.weights.set(0, clip(self.state[self.row], 0.0, 1.0))
        self.weights.set(1, self.weights.get(1) + self.random.uniform())
        self.weights.set(2, self.random.normal() + self.random.integer(10))
        self.weights.set(3, outer(self.at))
    at: int = 1
    row: int = 0
    share: float = 1.0
    leak: int = 0

class Numpy(Rule):
    name = "numpy"
    def update(self, t):  # its update
        self.weights.set(0, np.random.randint(0, 5))  # numpy

class Python(Rule):
    name = "python"
    def update(self, t):
        self.weights.set(0, random.random())  # python

class Alias(Rule):
    name = "alias"
    def update(self, t):
        self.weights.set(0, noise())

class Sloppy(Features):
    name = "sloppy"
    how: int
    def setup(self, space):
        self.size, self.active = 10, 2
    def encode(self, observation, x):  # encode
        inside = -0.6 < observation[0] < -0.4
        x.put(0, 7, 0.25 if inside and self.how == 0 else 1.0)  # value
        if not (inside and self.how == 1):
            x.indices[1] = 7 if inside and self.how == 2 else 3

class SloppyReal(Sloppy):
    name, binary = "sloppy_real", False

class Shifted(TileCoding):
    name = "shifted"
    def encode(self, observation, x):
        for d in range(2):
            self.add_share(d, int(self.fine(-observation[d], d)), x)
"""
Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}


@pytest.fixture(autouse=True)
def plugin(own_folder, forget_plugins):
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")


def line_of(mark):
    return PLUGIN[: PLUGIN.index(f"# {mark}\n")].count("\n") + 1


def rule(name="rule", **keys):
    parameters = {
        key: keys.pop(key) for key in ("at", "row", "share", "leak", "growth") if key in keys
    }
    return train("gridworld", {"name": name} | parameters, **{"steps": 40} | keys)


def test_an_index_out_of_range_in_a_numba_helper_is_an_error_at_its_line():
    assert rule().weights()[-1, 0, 3] == 1  # 1.5, converted as its signature says
    with pytest.raises(UserError, match=f"line {line_of('inner')}: .*index 3 .* size 3"):
        rule(at=3)
    with pytest.raises(UserError, match=f"line {line_of('innermost')}: .*index 4 .* size 3"):
        rule(at=2)


@pytest.mark.parametrize(
    "helper",
    [
        "lookup = numba.vectorize(lambda at: TABLE[at])",
        "N = 1.0\nlookup = numba.vectorize(['f8(i8)'])(lambda at: N)",
        "lookup = numba.cfunc('f8(i8)')(lambda at: TABLE[at])",
        "def lookup(at): pass\nnumba.extending.overload(lookup)(lambda at: lambda at: TABLE[at])",
    ],
)
def test_a_helper_that_can_be_neither_checked_nor_followed_is_refused(helper):
    Path("mine.py").write_text(PLUGIN.replace("outer(self.at)", "lookup(self.at)") + helper)
    pipeline.load_plugins("mine.py")
    with pytest.raises(UserError, match=f"line {line_of('update')}: .*marked with @compiled"):
        rule()


@pytest.mark.parametrize("name", ["numpy", "python", "alias"])
def test_a_draw_from_a_global_generator_is_refused_at_its_line(name):
    with pytest.raises(UserError, match=rf"line {line_of(name)}: .*global.*block\.random\(\)"):
        rule(name)


def test_a_draw_from_a_global_generator_is_refused_when_debugging():
    with pytest.raises(UserError, match=rf"line {line_of('its update')}: .*block\.random\(\)"):
        rule("numpy", debug=True)


def test_a_rules_draws_depend_on_the_seed_and_the_run_alone():
    together = rule(growth=[0.5, 1.0], runs=3, seed=5)
    plain = rule(runs=3, seed=5, debug=True)
    for run in range(3):
        rng, total = stream(5, run, "rule", 0), 0.0
        for _ in range(40):
            total, last = total + rng.random(), rng.standard_normal() + int(rng.random() * 10)
        for weights in (together.weights(0, run), together.weights(1, run), plain.weights(0, run)):
            assert weights[-1, 0, 1:3].tolist() == [total, last]


@pytest.mark.parametrize("debug", [False, True])
def test_a_behaviour_that_is_not_a_number_is_a_divergence(debug):
    runs = rule(growth=[1.0, 1e100], checkpoint_every=2, debug=debug)
    assert runs.diverged_at[:, 0].tolist() == [-1, 5]  # the fourth update overflows
    assert np.isfinite(runs.weights(1, 0)).all(axis=(1, 2)).tolist() == [True] * 3 + [False] * 18


def test_nan_in_rows_is_a_divergence_though_no_weight_shows_it_and_infinity_is_none():
    keys = {"growth": [1.0, 1e100], "row": 17, "debug": True}
    assert rule(leak=1, **keys).diverged_at[:, 0].tolist() == [-1, 6]
    assert rule(**keys).diverged_at[:, 0].tolist() == [-1, -1]


def test_probabilities_that_do_not_add_up_are_refused():
    with pytest.raises(UserError, match=f"line {line_of('behave')}: .*add up to 1"):
        rule(share=0.5)


@pytest.mark.parametrize(
    ("name", "how", "mark", "cause"),
    [
        ("sloppy", 0, "value", "entry 0 was given a value other than 1; set `binary = False`"),
        ("sloppy", 1, "encode", "did not write entry 1"),
        ("sloppy", 2, "encode", "wrote index 7 twice"),
        ("sloppy_real", 3, "encode", "gave entry 1 no value"),
    ],
)
def test_a_half_written_feature_vector_is_an_error(name, how, mark, cause):
    keys = {"features": {"name": name, "how": how}, "steps": 5}
    with pytest.raises(UserError, match=f"line {line_of(mark)}: .*{cause}"):
        train("mountain_car", Q, **keys)
    with pytest.raises((ValueError, UserError), match=cause):
        train("mountain_car", Q, debug=True, **keys)


@given(st.lists(st.integers(0, 40) | st.integers(0, 2**31 - 1), min_size=1, max_size=12))
def test_exactly_the_vectors_that_repeat_an_index_are_refused(indices):
    x = FeatureVector(len(indices), 2**31)
    x.begin_encoding()
    x.indices[:] = indices
    if len(set(indices)) == len(indices):
        x.end_encoding()
    else:
        with pytest.raises(ValueError, match="twice"):
            x.end_encoding()


def test_features_with_their_own_encode_are_not_tabulated_by_their_bases_cells():
    from pipeline.environments.base import Environment
    from pipeline.features.base import Features

    space = Environment.named("mountain_car").space
    assert Features.over(space, TILES).cells > 0
    assert Features.over(space, TILES | {"name": "shifted"}).cells == 0
