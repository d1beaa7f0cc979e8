"""An index out of range in users' code is an error at their line."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.core.tracebacks import explain
from pipeline.errors import UserError
from tests import studies
from tests.studies import ACE, TILES, shard_stamps, small

pytestmark = pytest.mark.usefixtures("forget_plugins")

PLUGIN = """
import numpy as np
from pipeline.environments.base import Environment
from pipeline.environments.finite import FiniteMdp
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Features
from pipeline.kernels.compiled import compiled
from pipeline.learners.ace.parts import Critic
from pipeline.learners.stepwise import StepLearner
from pipeline.spaces import Space

@compiled
def put(indices, index):
    indices[0] = index

class Hump(Features):
    name = "hump"
    at: int
    how: int
    def setup(self, space):
        self.size, self.active = 10, 1
    def encode(self, observation, x):  # helper
        index = self.at if -0.6 < observation[0] < -0.4 else 0
        if self.how == 0:
            x.indices[0] = index  # features
        else:
            put(x.indices, index)

class Stray(Critic):
    name = "stray"
    at: int
    how: int
    def setup(self, block, features, policy):
        self.w, self.z = block.weights(features, 2), block.trace(features, 2)
        self.rows, self.table, self.features = block.rows(4), np.zeros((2, 5)), features
    def update(self, step, followon):
        if self.how == 0:
            self.w.add(1.0, step.x, self.at)  # weights
        if self.how == 1:
            self.z.add(1.0, step.x, self.at)  # trace
        if self.how == 2:
            self.rows[self.at] += 1.0  # rows
        if self.how == 3:
            self.table[1, self.at] = 1.0  # array
        if self.how == 5:
            self.w.set(self.at, self.w.get(0))  # weight
        if self.how == 6:
            self.w.get(0, self.at)  # output
        if self.how == 7:
            self.z.set(self.at, self.z.get(0))  # trace entry
        if self.how == 8:
            self.z.replace(self.z.dot(step.x, self.at), step.x)  # trace product
        if self.how == 9:
            step.x.index(self.at)  # active entry
        return step.observation[self.at if self.how == 4 else 0]  # observation

class Loose(Behaviour):
    name = "loose"
    at: int
    def fill(self, observation, probabilities):
        probabilities[self.at] = 1.0  # behaviour

PAYS = np.arange(6.0)

class Late(Environment):
    name, actions, space = "late", 2, Space((0.0,), (99.0,))
    at: int
    how: int
    def start(self, rng):
        return (0.0,)
    def step(self, state, action, noise):
        index = self.at if state[0] == 7 else 0
        if self.how == 0:
            return (state[0] + 1,), PAYS[index], False  # environment
        return (state[0] + 1,), state[index], False  # state

class Wanders(Environment):
    name, actions, space = "wanders", 2, Space((0,), (4,), discrete=True)
    at: int
    def start(self, rng):
        return (0.0,)
    def step(self, state, action, noise):  # space
        return (float(self.at) if state[0] else 1.0,), 0.0, False

class Table(FiniteMdp):
    name = "table_of_mine"
    at: int
    def setup(self):
        self.tabulate({0: {0: [(1.0, self.at, 0.0, False)]}}, [1.0])  # table

class Short(StepLearner):
    name = "short"
    def setup(self, block):
        self.weights, self.pi = block.weights(self.features, block.actions), block.rows(1)
    def behave(self, observation):  # behave
        return self.pi
    def update(self, transition):
        pass
"""
COARSE = {"name": "tile_coding", "tiles": [2], "tilings": 1}
Q = {"q": {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}}


def features(how):
    return lambda at: small(features={"name": "hump", "at": at, "how": how}, learners=Q)


def critic(how):
    own = {"name": "ace", "gamma": 1, "alpha_actor": [0.0, 0.1], "critic": "stray", "how": how}
    return lambda at: small(learners={"ace": own | {"at": at}})


def environment(name, **given):
    chosen = COARSE if name == "late" else None
    return lambda at: small(
        environment={"name": name, "at": at, **given}, features=chosen, learners=Q
    )


SIZE, ACTIVE = 201, 9  # of TILES
CASES = {  # the size, whether Python would count from the end, and the experiment
    "features": (10, False, features(0)),
    "helper": (10, False, features(1)),
    "weights": (2, False, critic(0)),
    "trace": (2, False, critic(1)),
    "rows": (4, False, critic(2)),
    "array": (5, True, critic(3)),
    "observation": (2, True, critic(4)),
    "weight": (SIZE, False, critic(5)),
    "output": (2, False, critic(6)),
    "trace entry": (SIZE, False, critic(7)),
    "trace product": (2, False, critic(8)),
    "active entry": (ACTIVE, False, critic(9)),
    "behaviour": (3, False, lambda at: small(experience={"name": "loose", "at": at})),
    "environment": (6, True, environment("late", how=0)),
    "state": (1, True, environment("late", how=1)),
    "space": (5, False, environment("wanders")),
    "table": (1, False, environment("table_of_mine")),
}


def line_of(case):
    return PLUGIN[: PLUGIN.index(f"# {case}\n")].count("\n") + 1


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=5)
@given(beyond=st.integers(0, 3) | st.integers(0, 2**40), below=st.booleans())
def test_a_stray_index_is_an_error_at_the_users_line_and_leaves_no_shard(case, beyond, below):
    size, wraps, section = CASES[case]
    beyond %= 2**30 if case == "helper" else 2**41  # a helper's assignment keeps 32 bits
    index = -1 - size * wraps - beyond if below else size + beyond
    Path("mine.py").write_text(PLUGIN)
    with pytest.raises((UserError, IndexError)) as caught:
        studies.run(section(index), plugins=["mine.py"])
    assert f"mine.py, line {line_of(case)}: " in explain(caught.value)
    assert f"index {index} is out of range for size {size}" in explain(caught.value)
    learning = case not in list(CASES)[12:]
    assert not shard_stamps(kinds=["policies", "evaluations"] + ["experience"] * (not learning))


def test_the_line_is_right_after_an_edit_that_compiles_nothing():
    for padding in (0, 3):
        Path("mine.py").write_text(
            PLUGIN.replace(
                "        if self.how == 1:", "\n" * padding + "        if self.how == 1:"
            )
        )
        with pytest.raises(UserError, match=f"line {line_of('rows') + padding}: "):
            studies.run(critic(2)(4), plugins=["mine.py"])


def test_an_index_from_the_end_is_in_range():
    Path("mine.py").write_text(PLUGIN)
    rows = studies.run(environment("late", how=0)(-1), "generate", plugins=["mine.py"]).experience(
        0
    )
    assert rows["reward"][7] == 5


def test_too_few_probabilities_are_blamed_on_behave():
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")
    with pytest.raises(UserError, match=f"line {line_of('behave')}: .*index 1 .* size 1"):
        studies.train("mountain_car", {"name": "short"}, features=TILES, steps=5)


def test_debug_mode_raises_the_same_errors():
    Path("mine.py").write_text(PLUGIN)
    pipeline.load_plugins("mine.py")
    stray = {"name": "hump", "at": 10, "how": 0}
    with pytest.raises(IndexError, match="index 10 is out of range for size 10") as caught:
        studies.train("mountain_car", ACE, features=stray, steps=5, debug=True)
    assert line_of("features") in [entry.lineno + 1 for entry in caught.traceback]
