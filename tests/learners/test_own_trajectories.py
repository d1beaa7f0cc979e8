"""Cells that learn side by side on trajectories of their own have the bits that they have alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.learners import widths
from pipeline.learners.base import Learner
from pipeline.learners.recorder import Recorder
from tests import studies
from tests.learners.test_ace import learner
from tests.learners.test_control import WORLD
from tests.studies import TILES, slow_if, small, train

CAR = {"name": "mountain_car", "time_limit": 130}
COARSE = {"name": "tile_coding", "tiles": [2, 2], "tilings": 2}
Q = {"name": "q_learning", "alpha": [0.1, 0.5, 40], "gamma": 0.95, "lambda": [0, 0.8]}
SIZES = {"alpha_critic": [0.02, 0.3, 1e5], "lambda": [0, 0.7]}
GQ = learner("gq", actor="all_actions", **SIZES)
GAUSSIAN = learner("td", actor="gaussian", sd="learned", alpha_actor=1e-5, **SIZES)
CASES = {
    "q_learning": (CAR, Q, {"features": TILES}),
    "sarsa on a table": (WORLD, Q | {"name": "sarsa"}, {"episodes": 30}),
    "direct tdrc": ("puddle_world", learner("tdrc", "direct", **SIZES), {"features": COARSE}),
    "gq on real features": ("cart_pole", GQ | {"interest": "episodic"}, {"features": "identity"}),
    "replay": (
        CAR,
        learner("etd", alpha_critic=[0.02, 1e5]),
        {"features": TILES, "experience": "energy_pumping", "runs": 5},
    ),
    "gaussian": ("mountain_car_continuous", GAUSSIAN, {"features": TILES}),
    "gaussian in replay": (
        "pendulum",
        GAUSSIAN | {"lambda": 0.7, "alpha_critic": [0.02, 1e5]},
        {"features": "identity", "experience": "gaussian", "runs": 5},
    ),
}


@pytest.fixture
def blocks(monkeypatch):
    """How many lanes of each block that is made have a trajectory of their own."""
    from pipeline.kernels.backend import cache

    seen, usual = [], cache.call

    def call(function, arguments):
        if isinstance(recorder := arguments[-1], Recorder):
            seen.append(len(recorder.runs) * (recorder.tally.sums.width > 1))
        return usual(function, arguments)

    monkeypatch.setattr(cache, "call", call)
    return seen


def assert_as_alone(environment, chosen, **keys):
    together = train(environment, chosen, **keys)
    alone = train(environment, chosen, record=True, **keys)
    np.testing.assert_array_equal(together.diverged_at, alone.diverged_at)
    for setting, run in np.ndindex(together.diverged_at.shape):
        np.testing.assert_array_equal(together.weights(setting, run), alone.weights(setting, run))
        np.testing.assert_equal(together.series(setting, run), alone.series(setting, run))
    return together


@pytest.mark.parametrize(
    "case", slow_if(CASES, lambda case: case.startswith(("direct", "gq", "gauss")))
)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_built_in_rules(case, seed, blocks):
    environment, chosen, keys = CASES[case]
    keys = {"runs": 3, "steps": 1500, "checkpoint_every": 400, "seed": seed} | keys
    runs = assert_as_alone(environment, chosen, **keys)
    assert widths.OWN_TRAJECTORY_WIDTH in blocks
    assert (runs.diverged_at < 0).any() and ((runs.diverged_at > 0).any() or "sarsa" in case)


PLUGIN = """
from pipeline.component import NonNegative
from pipeline.features.base import Features
from pipeline.learners.ace.parts import Critic
import numpy as np

class Branching(Critic):
    name = "branching"
    alpha_critic: NonNegative
    def setup(self, block, features, policy):
        self.w, self.counts = block.weights(features), np.zeros(block.actions)
    def update(self, step, followon):
        self.counts[step.action] += 1
        delta = step.reward + step.next_g * self.w.dot(step.next_x) - self.w.dot(step.x)
        if not step.first:
            self.w.add(self.alpha_critic * delta / self.counts[step.action], step.x)
        return delta

class FirstCome(Features):
    name = "first_come"
    def setup(self, space):
        self.size, self.active, self.numbers = 20, 1, np.zeros(21, np.int64)
    def encode(self, observation, x):
        cell = int((observation[-2] + 1.2) * 10)
        if not self.numbers[cell]:
            self.numbers[20] += 1
            self.numbers[cell] = self.numbers[20]
        x.indices[0] = self.numbers[cell]
"""


@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.parametrize(
    ("critic", "features", "side_by_side"),
    [("retrace", "first_come", True), ("branching", TILES, False)],
)
def test_plugins_share_lanes_where_they_can(critic, features, side_by_side, blocks, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    pipeline.load_plugins(["mine.py", studies.ROOT / "examples/retrace.py"])
    chosen = {"name": "ace", "critic": critic, "gamma": 0.9, "alpha_actor": [0.1, 0.2]}
    assert_as_alone(CAR, chosen | {"alpha_critic": 0.1}, features=features, runs=2, steps=600)
    assert any(blocks) == side_by_side


LOOKING_AHEAD = """
from pipeline.learners.control import Sarsa

class Stateless(Sarsa):
    name = "stateless"
    keeps_state = False

class Derived(Stateless):
    name = "derived"
"""


@pytest.mark.usefixtures("forget_plugins")
def test_a_users_class_has_only_the_capabilities_that_it_declares_itself(tmp_path):
    (tmp_path / "mine.py").write_text(LOOKING_AHEAD)
    pipeline.load_plugins("mine.py")
    classes = map(Learner.named, ["sarsa", "stateless", "derived"])
    found = [(one.keeps_state, one.safe_in_lanes, one.needs_checks) for one in classes]
    assert found == [(False, True, False), (False, False, True), (True, False, True)]


@pytest.mark.slow
@pytest.mark.usefixtures("forget_plugins")
@pytest.mark.parametrize("name", ["stateless", "derived"])
def test_a_rule_that_looks_ahead_shares_lanes_if_it_declares_no_state(name, blocks, tmp_path):
    (tmp_path / "mine.py").write_text(LOOKING_AHEAD)
    pipeline.load_plugins("mine.py")
    keys = {"runs": 2, "steps": 300}
    mine = train(WORLD, Q | {"name": name}, **keys)
    assert any(blocks) == (name == "stateless")
    built_in = train(WORLD, Q | {"name": "sarsa"}, **keys)
    for cell in np.ndindex(mine.diverged_at.shape):
        np.testing.assert_array_equal(mine.weights(*cell), built_in.weights(*cell))
    assert mine.weights().any()


def test_every_setting_of_a_run_meets_the_same_draws():
    chosen = {"name": "q_learning", "alpha": [0.1, 0.9], "gamma": 0.9}
    runs = train("cart_pole", chosen, features="identity", steps=600, record=True)
    one, other = (runs.history(setting).episodes for setting in (0, 1))
    assert [len(episode.rewards) for episode in one[:9]] != [len(e.rewards) for e in other[:9]]
    for mine, theirs in zip(one[:9], other[:9], strict=True):
        np.testing.assert_array_equal(mine.observations[0], theirs.observations[0])


def test_stored_cells_equal_those_of_a_notebook():
    section = small(experience="online", environment=CAR, runs=5, learners={"q": Q})
    stored = studies.run(section, "learn")["q"]
    keys = {"features": TILES, "steps": 600, "checkpoint_every": 250, "runs": 5, "seed": 1}
    alone = train(CAR, Q, record=True, **keys)
    for cell in np.ndindex(6, 5):
        np.testing.assert_array_equal(stored.weights(*cell), alone.weights(*cell))
        np.testing.assert_equal(stored.series(*cell), alone.series(*cell))
        np.testing.assert_array_equal(stored.experience(*cell), alone.experience(*cell))
