"""Environments that cannot save their own state are deep-copied."""

import itertools
import random
import threading
from typing import ClassVar

import gymnasium
import numpy as np
import pytest

import pipeline
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.swarm import Swarm, snapshots
from pipeline.swarm.saveable import Rewards
from tests.swarm.test_restoring import assert_branches_replay
from tests.swarm.test_workers import assert_replays


class Drift(gymnasium.Env):
    """A random walk that pays 1 a step, and ends past 5."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.start()
        return self.place.copy(), {}

    def start(self):
        return np.zeros(1)

    def push(self):
        return self.np_random.normal()

    def step(self, action):
        self.place += action + self.push()
        return self.place.copy(), 1.0, bool(self.place[0] > 5), False, {}


class Locked(Drift):
    def __init__(self):
        self.lock = threading.Lock()


class Forgetful(Drift, gymnasium.utils.EzPickle):
    def __init__(self):
        gymnasium.utils.EzPickle.__init__(self)


class Engine(Forgetful):
    """Its state lies in something that cannot be copied, and that the constructor makes anew."""

    def __init__(self):
        super().__init__()
        self.pushes = (n / 100 for n in itertools.count())

    def push(self):
        return next(self.pushes)


class Enclosed(Drift):
    def __init__(self):
        self.push = lambda: self.np_random.normal()


class Counted(Drift):
    pushes: ClassVar[list] = []

    def start(self):
        self.pushes.clear()
        return np.zeros(1)

    def push(self):
        self.pushes.append(0)
        return len(self.pushes) / 100


class Unseeded(Drift):
    def push(self):
        return np.random.default_rng().normal()


class Global(Drift):
    def push(self):
        return random.gauss(0, 1)


def registered(kind):
    id = f"{kind.__name__}-v0"
    gymnasium.registry.pop(id, None)
    gymnasium.register(id, kind, max_episode_steps=30)
    return {"name": "gymnasium", "id": id}


def test_cart_pole_is_balanced_and_replays():
    swarm = Swarm({"name": "gymnasium", "id": "CartPole-v1", "time_limit": 60}, walkers=20).run()
    rows = swarm.experience()
    assert len(rows) == 60 and not rows["terminated"].any() and not swarm.summary["won"]
    assert_replays(gymnasium.make("CartPole-v1"), swarm.summary["seed"], rows)


@pytest.mark.slow
def test_a_study_plans_on_an_id_and_on_an_object_alike():
    keys = {"experience": {"name": "swarm", "walkers": 8}, "features": "identity", "steps": 30}
    learner = {"name": "q_learning", "alpha": 0.01, "gamma": 0.9}
    worlds = {"name": "gymnasium", "id": "CartPole-v1"}, gymnasium.make("CartPole-v1")
    by_id, by_object = (
        pipeline.run(world, learner, debug=True, progress=False, **keys).experience(0, 0)
        for world in worlds
    )
    assert len(by_id) == 30 and not by_id["terminated"].any()
    np.testing.assert_array_equal(by_id["next_observation"], by_object["next_observation"])


@pytest.mark.slow
def test_mountain_car_is_won_though_its_goal_pays_nothing():
    swarm = Swarm({"name": "gymnasium", "id": "MountainCar-v0", "time_limit": 2000}, dt=10).run()
    assert swarm.summary["won"] and swarm.experience()["terminated"][-1]


@pytest.mark.parametrize("kind", [Drift, Forgetful, Enclosed])
@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_every_branch_of_a_random_environment_replays(kind, workers):
    swarm = Swarm(registered(kind), walkers=8, max_epochs=8, workers=workers).run()
    assert_branches_replay(swarm, kind)
    assert swarm.planner.shares == (workers > 1 and kind is not Forgetful)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_object_is_planned_on_as_it_was_set_up_and_left_alone(workers):
    def make():
        env = gymnasium.make("CartPole-v1")
        env.unwrapped.gravity = 30.0
        return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)

    env = make()
    swarm = Swarm(env, walkers=8, max_epochs=8, workers=workers).run()
    assert_branches_replay(swarm, make)
    assert env.unwrapped.state is None and swarm.summary["best_reward"] == 16


def test_draws_from_the_global_generators_are_part_of_a_copy():
    swarm = Swarm(registered(Global), walkers=4, max_epochs=5).run()
    rows = swarm.experience()
    draws = random.Random(swarm.summary["seed"])
    moves = [action + draws.gauss(0, 1) for action in rows["action"]]
    np.testing.assert_allclose(rows["next_observation"][:, 0], np.cumsum(moves))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Locked, "cannot be deep-copied .*lock"),
        (Engine, "does not go on as the original"),
        (Counted, "does not go on as the original"),
        (Unseeded, "plays differently from the same seed"),
    ],
)
def test_what_cannot_be_copied_faithfully_is_refused_before_any_search(kind, message):
    with pytest.raises(UserError, match=f"{kind.__name__}-v0 {message}"):
        Swarm(registered(kind))


def test_only_arrays_that_cannot_change_are_shared():
    inner = Drift()
    inner.table, inner.state = np.zeros(10**6), np.zeros(10**5)
    inner.view = inner.state[:]
    inner.table.flags.writeable = inner.view.flags.writeable = False
    twin = snapshots.copied(inner, "it")
    assert twin.table is inner.table and not np.shares_memory(twin.view, inner.view)
    assert snapshots.size(inner, "it") == pytest.approx(16 * 10**5, rel=0.01)


def test_copies_may_not_fill_memory(monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes in copies of an environment", 10**4)
    with pytest.raises(UserError, match="too many bytes in copies.*arrays of Drift-v0 read-only"):
        Swarm(registered(Drift)).run(2)


@pytest.mark.parametrize(
    ("paid", "wins"),
    [
        ([1, 1, 1], False), ([1, 1.2, 1.3], False), ([1, 1, 10], True), ([0, 0, 1], True),
        ([0, 0, 0], False), ([0, 5, 0, 1], True), ([-1, -1, -1], True), ([-1, -1, 0], True),
        ([-1, -1, -100], False), ([1], True), ([0], False), ([-1], False),
    ],
)  # fmt: skip
def test_the_rewards_tell_a_goal_from_a_failure(paid, wins):
    rewards = Rewards()
    for reward in paid[:-1]:
        rewards = rewards.after(reward)
    assert rewards.is_goal(paid[-1]) == wins


def test_endings_overrides_the_rewards():
    usual, told = (
        Swarm(registered(Drift), walkers=8, max_epochs=20, endings=e).run() for e in ("auto", "win")
    )
    assert told.summary["won"] and not usual.summary["won"]
