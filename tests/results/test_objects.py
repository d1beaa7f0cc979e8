"""`pipeline.run` on Gymnasium environment objects, and for a number of episodes."""

import gc
import pickle
import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils import EzPickle

from pipeline.environments.adapter import probes
from pipeline.errors import UserError
from pipeline.notebook import training
from tests.studies import train

Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9, "epsilon": 0.5}
WORLD = {"name": "gridworld", "rows": 2, "columns": 2, "walls": [], "terminal_cells": [[1, 1]]}


class Counter(gymnasium.Env):
    """Counts to 3, and pays `pay` for each step."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)
    pay = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, self.pay, self.count == 3, False, {}


def rewards(env, runs=1, **keys):
    done = train(env, Q, steps=6, runs=runs, record=True, debug=True, **keys)
    return [done.experience(run=run)["reward"].tolist() for run in range(runs)]


@pytest.mark.parametrize("id", ["CartPole-v1", "FrozenLake-v1"])
def test_an_object_gives_the_bits_of_its_id_and_is_left_as_it_was(id):
    env = gymnasium.make(id)
    env.reset(seed=3)
    env.step(env.action_space.sample())
    before = pickle.dumps(env)
    keys = {"features": "identity", "runs": 2, "steps": 150, "debug": True}
    ours, theirs = train(env, Q, **keys), train({"name": "gymnasium", "id": id}, Q, **keys)
    for run in range(2):
        np.testing.assert_array_equal(ours.weights(run=run), theirs.weights(run=run))
    assert type(ours.experiment.source.environment) is type(theirs.experiment.source.environment)
    assert pickle.dumps(env) == before


def test_wrappers_and_changes_hold_as_they_were_at_the_call():
    env = wrappers.TransformReward(Counter(), lambda reward: 10 * reward)
    env.unwrapped.pay = 2.0
    runs = train(env, Q, steps=6, record=True, debug=True)
    env.unwrapped.pay, policy = 5.0, runs.policy()
    assert runs.experience()["reward"].tolist() == [20] * 6
    assert runs.play(episodes=1)["reward"].tolist() == [20] * 3
    del runs
    gc.collect()
    assert policy.environment.make().unwrapped.pay == 2


def test_a_function_that_refers_to_the_environment_reads_the_copy():
    env = Counter()
    env.reset()
    scope = {"env": env}
    for read in (lambda r: env.count, lambda r, e=env: e.count, eval("lambda r: env.count", scope)):
        assert rewards(wrappers.TransformReward(env, read)) == [[1, 2, 3] * 2]


@pytest.mark.parametrize(
    "make", [np.random.default_rng, np.random.RandomState, random.Random, None]
)
def test_runs_differ_and_repeat_where_reset_does_not_seed_the_generator(make):
    class Noisy(Counter):
        def __init__(self):
            self.rng = make and make()

        def step(self, action):
            self.pay = (self.rng or random).random()
            return super().step(action)

    first, second = rewards(Noisy(), runs=2)
    assert not set(first) & set(second)
    assert rewards(Noisy(), runs=2) == [first, second]


def test_what_was_set_on_an_ezpickle_environment_is_kept():
    class Engine(Counter, EzPickle):
        def __init__(self):
            EzPickle.__init__(self)
            self.engine = threading.Lock()

    env = Engine()
    env.pay = 7.0
    assert rewards(env) == [[7] * 6]


def test_an_object_takes_a_time_limit_and_can_be_varied():
    limited = wrappers.TimeLimit(Counter(), 1)
    for env, length in [(limited, 1), ({"name": "gymnasium", "id": limited, "time_limit": 2}, 2)]:
        assert set(train(env, Q, steps=6, debug=True).series()["episode_length"]) == {length}
    varied = train(None, Q, steps=6, debug=True, vary={"environment": [limited, Counter()]})
    assert [len(runs.series()["episode_length"]) for runs in varied.values()] == [6, 2]


def test_an_object_that_has_rendered_is_filmed_from_a_copy():
    pytest.importorskip("pygame")
    env = gymnasium.make("CartPole-v1", render_mode="rgb_array")
    env.reset(seed=0)
    picture = env.render()
    frames = train(env, Q, features="identity", steps=5, debug=True).film(frames=2).frames
    assert frames[0].shape == picture.shape and (frames[0] != frames[1]).any()
    np.testing.assert_array_equal(env.render(), picture)


def test_what_cannot_be_copied_is_refused():
    env = Counter()
    env.lock = threading.Lock()
    with pytest.raises(UserError, match="Counter, and it cannot be deep-copied.*register"):
        rewards(env)
    with pytest.raises(UserError, match="vector environment"):
        rewards(gymnasium.make_vec("CartPole-v1", 2))


def test_an_id_is_checked_for_random_construction_once_for_the_same_arguments(monkeypatch):
    calls, real = [], probes.is_built_at_random
    monkeypatch.setattr(probes, "is_built_at_random", lambda make: calls.append(1) or real(make))
    for desc in (["SFG"], ["SFG"], ["SFFG"]):
        rewards({"name": "gymnasium", "id": "FrozenLake-v1", "kwargs": {"desc": desc}})
    assert len(calls) == 2
    for _ in range(2):
        with pytest.raises(UserError, match="built differently"):
            rewards({"name": "gymnasium", "id": "FrozenLake-v1", "kwargs": {"map_name": None}})


@pytest.mark.parametrize("every", [None, 10])
def test_episodes_without_steps_last_as_long_as_the_longest_run(every):
    events, keys = [], {"episodes": 5, "runs": 3, "debug": True, "record": True}
    runs = train(WORLD, Q, checkpoint_every=every, on_episode=events.append, **keys)
    longest = max(len(runs.experience(run=run)) for run in range(3))
    assert runs.steps.tolist() == [*range(0, longest, every or longest), longest]
    assert len(events) == 15 and not runs.interrupted
    bounded = train(WORLD, Q, steps=5000, checkpoint_every=every or 5000, **keys)
    for run in range(3):
        assert len(runs.series(run=run)["episode_length"]) == 5
        expected = bounded.weights(run=run)[: len(runs.steps)]
        np.testing.assert_array_equal(runs.weights(run=run), expected)
        assert len(runs.metrics(run=run)) == len(runs.experience(run=run))


def test_episodes_that_never_end_are_stopped_with_a_warning(monkeypatch):
    monkeypatch.setattr(training, "STEPS", 50)
    monkeypatch.setattr(training, "STEPS_PER_EPISODE", 30)
    with pytest.warns(UserWarning, match="1 of 1 runs were stopped after 60 steps") as caught:
        assert train("gridworld", Q, episodes=2, debug=True).steps.tolist() == [0, 60]
    assert caught[0].filename.endswith("studies.py")


def test_episodes_alone_are_for_online_runs():
    with pytest.raises(UserError, match="online runs only"):
        train(WORLD, Q, episodes=2, experience="uniform")
