"""Running statistics belong to the policy, and scores are never on a running scale."""

import collections
import itertools
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from pipeline import playing
from pipeline.errors import UserError
from pipeline.plugin import Environment
from pipeline.results.given_environment import environment_of
from pipeline.spaces import Space
from tests import studies

BEST = 34
"""Six steps lead to the edge of what pays, and the other 34 are paid."""
TILES = {"name": "tile_coding", "tiles": [40], "tilings": 1, "low": [-4], "high": [4]}
Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}
IDS = itertools.count()


class Corridor(gymnasium.Env):
    """Cells 0 to 10, of which 7 and 8 pay."""

    observation_space, action_space = spaces.Box(0, 10, (1,), np.float32), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return np.float32([0]), {}

    def step(self, action):
        self.cell = min(max(self.cell + 2 * action - 1, 0), 10)
        return np.float32([self.cell]), float(self.cell in (7, 8)), False, False, {}


class Bandit(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, [1.0, 10.0][action], False, False, {}


def corridor():
    return wrappers.TimeLimit(Corridor(), 40)


def bandit():
    return wrappers.TimeLimit(Bandit(), 20)


def registered(make, **keys):
    gymnasium.register(id := f"Running{next(IDS)}-v0", make)
    return {"name": "gymnasium", "id": id, **keys}


class Clipping(wrappers.NormalizeObservation):
    def observation(self, observation):
        return super().observation(observation).clip(-3, 3)


class Welford(gymnasium.Wrapper):
    """Written without Gymnasium's classes, with no switch, and with state for one episode too."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.count, self.mean, self.squares = 0, None, 1.0

    def scaled(self, x):
        before, self.count = x if self.mean is None else self.mean, self.count + 1
        self.mean = before + (x - before) / self.count
        self.squares += (x - before) * (x - self.mean)
        return (x - self.mean) / np.sqrt(self.squares / self.count)

    def reset(self, **given):
        self.age = 0
        return self.scaled(self.env.reset(**given)[0]), {}

    def step(self, action):
        observation, *rest = self.env.step(action)
        self.age += 1
        return self.scaled(observation), *rest


class OverLargest(gymnasium.RewardWrapper):
    largest = 1.0

    def reward(self, reward):
        self.largest = max(self.largest, reward)
        return reward / self.largest


def clipped(env):
    inner = wrappers.NormalizeObservation(env)
    return wrappers.TransformObservation(inner, lambda x: x.clip(-3, 3), inner.observation_space)


def earned(policy, env):
    observation, total, over = env.reset(seed=0)[0], 0.0, False
    while not over:
        observation, reward, _, over, _ = env.step(policy(observation))
        total += reward
    return total


def test_a_stored_policy_keeps_its_statistics():
    world = registered(corridor, wrappers=["NormalizeObservation"])
    sizes = dict(runs=2, steps=10_000, checkpoint_every=5000, evaluation={"episodes": 2})
    section = studies.small(environment=world, features=TILES, learners={"q": Q}, **sizes)
    study = studies.run(section)
    q = study["q"]
    assert (q.returns("episodic")[0, :, -1] == BEST).all()
    assert earned(q.policy(0, 1), corridor()) == BEST
    assert q.play(0, 1, episodes=2)["reward"].sum() == 2 * BEST

    env = wrappers.NormalizeObservation(corridor())
    for t, action in enumerate(study.experience(1)["action"][:5000]):
        if t % 40 == 0:
            env.reset()
        env.step(action)
    expected = np.hstack([env.obs_rms.mean, env.obs_rms.var, env.obs_rms.count])
    np.testing.assert_array_equal(q.policy(0, 1, checkpoint=1).statistics, expected)

    studies.execute("grid.yaml", path := Path("results/study/policies/q.npy"))
    np.testing.assert_array_equal(np.load(path)["running_statistics"][0, 1, 1], expected)

    dropped = studies.run(section | {"keep_policies": "best"}, name="other", results="other")
    np.testing.assert_array_equal(dropped["q"].returns("episodic"), q.returns("episodic"))


@pytest.mark.parametrize(
    ("world", "experience"),
    [
        (lambda: wrappers.NormalizeObservation(corridor()), "online"),
        (lambda: registered(lambda: clipped(corridor())), "online"),
        (lambda: Clipping(corridor()), "uniform"),
        (lambda: registered(lambda: Welford(corridor())), "online"),
        (lambda: wrappers.NormalizeReward(Welford(corridor())), "uniform"),
    ],
    ids=["object", "inside an id", "subclass", "own wrapper", "both kinds"],
)
def test_statistics_are_found_wherever_they_sit(world, experience):
    learner = Q | {"epsilon": 1} if experience == "online" else Q
    keys = dict(features=TILES, steps=10_000, checkpoint_every=10_000, evaluation={"episodes": 2})
    runs = studies.train(world(), learner, experience=experience, **keys)
    assert (runs.returns()[0, 0, -1] == BEST).all()
    policy = runs.policy()
    assert earned(policy, corridor()) == BEST
    assert playing.play(environment_of(corridor()), policy).transitions["reward"].sum() == BEST
    assert policy.probabilities([[6], [9]]).tolist() == [[0, 1], [1, 0]]
    with pytest.warns(UserWarning, match="applies its own statistics"):
        policy(np.float32([-1]))


@pytest.mark.parametrize(
    "world",
    [
        lambda: registered(bandit, wrappers=["NormalizeReward"]),
        lambda: wrappers.ClipReward(wrappers.NormalizeReward(bandit()), -1, 1),
        lambda: registered(lambda: OverLargest(bandit())),
    ],
    ids=["listed", "clipped", "own wrapper"],
)
def test_scores_are_on_no_running_scale(world):
    learner = Q | {"gamma": 0, "epsilon": [0, 1]}
    tests = {"objectives": ["episodic", "online_reward"], "episodes": 2}
    keys = dict(steps=1000, checkpoint_every=1000, runs=6, evaluation=tests, record=True)
    runs = studies.train(world(), learner, **keys)
    stuck, explores = runs.returns("episodic")[:, :, -1, 0]
    assert set(explores) == {200} and set(stuck) == {20, 200}
    rows = runs.experience(1, 0)
    paid = np.where(rows["action"], 10.0, 1.0)
    assert not np.allclose(rows["reward"], paid), "the learner is still given scaled rewards"
    assert runs.returns("online_reward")[1, 0, -1, 0] == paid.mean()
    for series in runs.series(1, 0), runs.history(1, 0).series():
        np.testing.assert_array_equal(series["episode_reward"], paid.reshape(-1, 20).sum(axis=1))


@pytest.mark.slow
def test_references_and_estimates_are_on_no_running_scale():
    tests = {"objectives": ["episodic", "fqe"], "episodes": 100, "test_steps": 2000}
    world = registered(bandit, wrappers=["NormalizeReward"])
    keys = dict(environment=world, features="one_hot", learners={"q": Q | {"gamma": 0}}, runs=1)
    study = studies.run(studies.small(**keys, evaluation=tests))
    assert study.references("episodic")[0].mean == pytest.approx(110, abs=8)  # 4 standard errors
    assert study["q"].returns("fqe")[0, 0, -1, 0] == pytest.approx(200)


@pytest.mark.slow
def test_a_policy_takes_a_stack_of_raw_frames():
    stack = {"name": "FrameStackObservation", "stack_size": 3}
    world = {"name": "gymnasium", "id": "CartPole-v1", "wrappers": ["NormalizeObservation", stack]}
    policy = studies.train(world, Q | {"alpha": 0.01}, features="identity", steps=300).policy()
    frames = np.random.default_rng(0).uniform(-0.2, 0.2, (50, 3, 4))
    mean, variance = policy.statistics[:4], policy.statistics[4:8]
    seen = ((frames - mean) / np.sqrt(variance + 1e-8)).reshape(50, -1)
    expected = policy.normalized().probabilities(seen)
    assert len(np.unique(expected, axis=0)) > 1
    np.testing.assert_array_equal(policy.probabilities(frames.reshape(50, -1)), expected)

    world["wrappers"][1] = "TimeAwareObservation"
    runs = studies.train(world, Q | {"alpha": 0}, features="identity", steps=10, debug=True)
    with pytest.raises(UserError, match="Make NormalizeObservation the outermost wrapper"):
        runs.policy()(np.zeros(4))


class Smoothed(gymnasium.ObservationWrapper):
    """It forgets to start afresh with each episode, but its memory is short."""

    recent = 0.0

    def observation(self, observation):
        self.recent = (self.recent + observation) / 2
        return self.recent


class Fading(gymnasium.RewardWrapper):
    """The task itself changes as time passes."""

    steps = 0

    def reward(self, reward):
        self.steps += 1
        return reward / self.steps


class Noisy(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return observation + np.random.default_rng().normal()


def held_still(env):
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(env))
    env.update_running_mean = env.env.update_running_mean = False
    return env


@pytest.mark.parametrize("wrap", [Smoothed, Fading, Noisy, held_still])
def test_other_state_in_a_wrapper_is_left_alone(wrap):
    assert environment_of(wrap(corridor())).running_statistics is None


class Windowed(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.window = collections.deque(maxlen=1000)

    def observation(self, observation):
        self.window.append(observation)
        return observation - np.mean(self.window, axis=0)


class Late(Welford):
    """It gathers statistics for a while before it uses them."""

    def scaled(self, x):
        scaled = super().scaled(x)
        return scaled if self.count > 1000 else x


def test_statistics_are_found_though_they_are_used_late():
    assert environment_of(Late(corridor())).running_statistics.size >= 3


class Pooled(gymnasium.RewardWrapper):
    seen = wrappers.utils.RunningMeanStd()

    def reward(self, reward):
        self.seen.update(np.array([reward]))
        return reward / self.seen.var**0.5


def test_statistics_that_all_instances_share_are_refused():
    with pytest.raises(UserError, match="scales its rewards by what its other instances have seen"):
        environment_of(registered(lambda: Pooled(bandit()))).check()
    environment_of(registered(lambda: Noisy(Welford(corridor())))).check()


@pytest.mark.parametrize(
    ("wrap", "keys", "message"),
    [
        (Windowed, {}, "what Windowed makes of an observation depends on earlier episodes"),
        (Clipping, {"experience": "swarm"}, "Clipping keeps running statistics, which experience"),
        (
            Clipping,
            {"experience": "uniform", "evaluation": {"objectives": "fqe"}},
            "each policy's own statistics; use episodic",
        ),
    ],
)
def test_statistics_that_cannot_be_kept_are_refused(wrap, keys, message):
    with pytest.raises(UserError, match=message):
        studies.train(wrap(corridor()), Q, features=TILES, steps=10, **keys)


class Hiding(gymnasium.Env):
    """Holds another environment, whose wrappers cannot be seen from outside."""

    def __init__(self, make):
        self.held = make()
        self.observation_space = self.held.observation_space
        self.action_space = self.held.action_space

    def reset(self, **given):
        return self.held.reset(**given)

    def step(self, action):
        return self.held.step(action)


class Drifting(gymnasium.Wrapper):
    """A sensor's bias and each action's pay take random walks, which go on from episode to episode."""

    def __init__(self, env):
        super().__init__(env)
        self.drift = np.zeros(3, np.float32)

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.drift += self.np_random.normal(0, 0.01, 3)
        return observation + self.drift[2], reward + self.drift[action], *rest


class Priced(gymnasium.RewardWrapper):
    """Each episode has its own price, from a generator that `reset` does not seed."""

    def __init__(self, env):
        super().__init__(env)
        self.rng = np.random.default_rng(0)

    def reset(self, **given):
        self.price = self.rng.uniform(1, 2)
        return self.env.reset(**given)

    def reward(self, reward):
        return self.price * reward


def cart_pole():
    return gymnasium.make("CartPole-v1")


def hidden(wrap, make):
    return environment_of(registered(lambda: Hiding(lambda: wrap(make()))))


@pytest.mark.parametrize(
    ("wrap", "make", "what"),
    [
        (Welford, corridor, "observations"),
        (Clipping, corridor, "observations"),
        (wrappers.NormalizeObservation, cart_pole, "observations"),
        (wrappers.NormalizeReward, bandit, "rewards"),
        (wrappers.NormalizeReward, cart_pole, "rewards"),
    ],
)
def test_statistics_within_an_environments_own_class_are_refused(wrap, make, what, monkeypatch):
    with pytest.raises(UserError, match=f"Hiding scales its {what} by what earlier episodes held"):
        hidden(wrap, make).check()
    monkeypatch.setattr(Hiding, "update_running_mean", False, raising=False)
    hidden(wrap, make).check()


@pytest.mark.parametrize("wrap", [Smoothed, Fading, Noisy, held_still, Drifting, Priced])
@pytest.mark.parametrize("make", [corridor, cart_pole])
def test_other_memory_within_an_environment_is_left_alone(wrap, make):
    hidden(wrap, make).check()


@pytest.mark.usefixtures("forget_plugins")
def test_statistics_in_the_arrays_of_a_compiled_environment_are_refused():
    class Walk(Environment):
        name, actions, space = "walk", 2, Space((-9,), (9,))

        def setup(self):
            self.sums, self.lock = np.ones(2), threading.Lock()  # the second cannot be copied

        def start(self, rng):
            return (0.0,)

        def step(self, state, action, noise):
            self.sums[0], self.sums[1] = self.sums[0] + state[0] ** 2, self.sums[1] + 1
            return (state[0] + 2 * action - 1,), 0.0, abs(state[0]) > 5

        def observe(self, state):
            return (state[0] / (self.sums[0] / self.sums[1]) ** 0.5,)

    with pytest.raises(UserError, match="Walk scales its observations"):
        studies.train("walk", Q, features=TILES, steps=10)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "experience"), [("a2c", "online"), ("cloning", "uniform")])
def test_neural_learners_keep_statistics_too(name, experience):
    pytest.importorskip("jax")
    world = wrappers.NormalizeReward(wrappers.NormalizeObservation(corridor()))
    keys = dict(steps=2000, checkpoint_every=1000, runs=2, evaluation={"greedy": True})
    runs = studies.train(world, {"name": name}, experience=experience, record=True, **keys)
    returns = runs.returns()
    for run, checkpoint in itertools.product(range(2), [1, 2]):
        policy = runs.policy(0, run, checkpoint, greedy=True)
        expected = runs.experience(0, run)["running_statistics"][1000 * checkpoint - 1]
        np.testing.assert_array_equal(policy.statistics, expected)
        assert (returns[0, run, checkpoint] == earned(policy, corridor())).all()
    if name == "a2c":
        rewards = runs.experience()["unscaled_reward"].reshape(-1, 40).sum(axis=1)
        np.testing.assert_array_equal(runs.series()["episode_reward"], rewards)
