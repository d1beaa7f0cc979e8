import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.checking import component
from pipeline.environments.base import Environment
from pipeline.environments.finite import FiniteMdp
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.gym import decode, encode


def make(written):
    return Environment.create(component(Environment, written, ()))


def generate(environment, steps, policy="uniform"):
    source = Source.create(component(Source, policy, ()))
    source.setup(make(environment))
    return np.concatenate(list(source.rows(0, 0, steps)))


@pytest.mark.parametrize(
    ("name", "id", "policy", "tolerance"),
    [
        ("mountain_car", "MountainCar-v0", "energy_pumping", 0),
        ("cart_pole", "CartPole-v1", "uniform", 0),
        ("acrobot", "Acrobot-v1", "uniform", 1e-13),
    ],
)
def test_compiled_steps_equal_gymnasiums(name, id, policy, tolerance):
    rows, ours, theirs = generate(name, 8000, policy), make(name), gymnasium.make(id).unwrapped
    assert rows["terminated"].any()
    for row in rows:
        theirs.reset(seed=0)
        theirs.state = np.array(ours.restore(row["observation"]))
        _, reward, terminated, _, _ = theirs.step(int(row["action"]))
        assert (reward, terminated) == (row["reward"], row["terminated"])
        difference = np.subtract(ours.observe(tuple(theirs.state)), row["next_observation"])
        assert np.abs(difference).max() <= tolerance


@pytest.mark.parametrize("id", ["MountainCar-v0", "CartPole-v1", "Acrobot-v1"])
def test_a_seeded_episode_equals_gymnasiums(id):
    ours, theirs = gymnasium.make(f"offtrace/{id[:-3]}-v0"), gymnasium.make(id)
    assert ours.observation_space == theirs.observation_space
    np.testing.assert_allclose(ours.reset(seed=3)[0], theirs.reset(seed=3)[0], rtol=0, atol=1e-7)
    for action in [0, 1, 1, 0, 0, 1]:
        np.testing.assert_allclose(ours.step(action)[0], theirs.step(action)[0], rtol=0, atol=1e-6)


def test_puddle_world_follows_its_description():
    rows = generate("puddle_world", 40_000, [0.45, 0.05, 0.45, 0.05])
    before, after = rows["observation"], rows["next_observation"]
    noise = after - before - 0.05 * np.array([[0, 1], [0, -1], [1, 0], [-1, 0]])[rows["action"]]
    inside = ((before > 0.1) & (before < 0.9)).all(axis=1)
    np.testing.assert_allclose(noise[inside].mean(axis=0), 0, atol=3e-4)
    np.testing.assert_allclose(noise[inside].std(axis=0), 0.01, rtol=0.03)
    assert (after.min(), after.max()) >= (0, 1) and after.max() == 1

    cost = 1.0
    for start, end in np.array([[(0.1, 0.75), (0.45, 0.75)], [(0.45, 0.4), (0.45, 0.8)]]):
        along = np.clip((after - start) @ (end - start) / np.sum((end - start) ** 2), 0, 1)
        distance = np.linalg.norm(after - start - np.outer(along, end - start), axis=1)
        cost += 400 * np.maximum(0, 0.1 - distance)
    np.testing.assert_allclose(rows["reward"], -cost, rtol=0, atol=1e-11)
    np.testing.assert_array_equal(rows["terminated"], (after >= 0.95).all(axis=1))
    starts = before[1:][rows["terminated"][:-1]]
    np.testing.assert_allclose([starts.min(0), starts.max(0)], [[0.3, 0.7], [0.4, 0.8]], atol=2e-3)


def test_gridworld_defaults():
    world = make("gridworld")
    chance = np.zeros((23, 4, 23))
    np.add.at(
        chance, (*np.indices(world.probability.shape)[:2], world.next_state), world.probability
    )
    np.testing.assert_allclose(chance.sum(axis=2), 1)
    np.testing.assert_allclose(chance[0, 1, [1, 5]], [0.9, 0.1])  # right, or a slip down
    assert chance[0, 0, 0] == chance[1, 2, 1] == 1  # blocked by the edge, and by the wall
    np.testing.assert_allclose(
        (world.probability * world.reward).sum(axis=2), np.eye(23)[[22] * 4].T
    )


def test_gridworld_that_is_not_square_with_a_terminal_cell():
    written = {
        "name": "gridworld",
        "rows": 2,
        "columns": 3,
        "walls": [],
        "terminal_cells": [[1, 2]],
    }
    rows = generate(written, 2000)
    np.testing.assert_array_equal(rows["terminated"], rows["observation"][:, 0] == 5)
    np.testing.assert_array_equal(rows["terminated"], rows["reward"])
    with pytest.raises(UserError, match=r"\[2, 2\] is off the 2 x 3 grid"):
        make({"name": "gridworld", "rows": 2, "columns": 3})


@pytest.mark.parametrize("id", ["FrozenLake-v1", "Taxi-v4", "CliffWalking-v1"])
def test_table_environments_run_compiled_and_keep_to_their_table(id):
    written, theirs = {"name": "gymnasium", "id": id}, gymnasium.make(id)
    assert isinstance(make(written), FiniteMdp)
    rows, length = generate(written, 5000), 0
    for row in rows:
        length += 1
        outcomes = theirs.unwrapped.P[row["observation"][0]][row["action"]]
        assert (row["next_observation"][0], row["reward"], row["terminated"]) in [
            o[1:] for o in outcomes
        ]
        assert row["truncated"] == (length == theirs.spec.max_episode_steps)
        length *= not (row["terminated"] or row["truncated"])


def test_slippery_outcomes_come_with_their_probabilities():
    rows = generate({"name": "gymnasium", "id": "FrozenLake-v1"}, 100_000)
    reached = rows["next_observation"][(rows["observation"][:, 0] == 0) & (rows["action"] == 1), 0]
    np.testing.assert_allclose([np.mean(reached == state) for state in (0, 1, 4)], 1 / 3, atol=0.02)


class Toll(FrozenLakeEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 1, *rest


def test_a_table_is_not_used_where_a_subclass_steps_otherwise():
    gymnasium.register("tests/Toll-v0", Toll)
    rows = generate({"name": "gymnasium", "id": "tests/Toll-v0"}, 50)
    np.testing.assert_array_equal(rows["reward"], (rows["next_observation"][:, 0] == 15) - 1)


class Counter(gymnasium.Env):
    """Changes its observation in place, and truncates itself at 3."""

    observation_space = spaces.Tuple([spaces.Box(0, 9, (1, 2)), spaces.Discrete(3, start=-1)])
    action_space = spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        self.array = np.zeros((1, 2), np.float32)
        return (self.array, 0), {}

    def step(self, action):
        self.array += 1
        return (
            (self.array, action[1] - 1),
            10 * action[0] + action[1],
            False,
            self.array[0, 0] == 3,
            {},
        )


class Broken(Counter):
    def step(self, action):
        raise RuntimeError("the simulator crashed")


class Dated(Counter):
    def step(self, action):
        return super().step(action)[:4]


class Spoiled(Counter):
    def step(self, action):
        self.array[0, 1] = np.nan
        return super().step(action)


gymnasium.register("tests/Spoiled-v0", Spoiled)
gymnasium.register("tests/Counter-v0", Counter)
gymnasium.register("tests/Broken-v0", Broken)


@pytest.mark.parametrize(("limit", "length"), [(None, 3), (2, 2)])
def test_a_cut_off_episode_logs_its_true_last_observation(limit, length):
    rows = generate({"name": "gymnasium", "id": "tests/Counter-v0", "time_limit": limit}, 60)
    np.testing.assert_array_equal(rows["observation"][:, 0], np.arange(60) % length)
    np.testing.assert_array_equal(rows["next_observation"][:, 1], np.arange(60) % length + 1)
    np.testing.assert_array_equal(rows["truncated"], rows["next_observation"][:, 0] == length)
    assert not rows["terminated"].any()
    np.testing.assert_array_equal(rows["reward"], 10 * (rows["action"] // 3) + rows["action"] % 3)
    np.testing.assert_array_equal(rows["next_observation"][:, 2], rows["action"] % 3 - 1)


def test_a_built_in_time_limit_logs_its_true_last_observation():
    rows = generate({"name": "mountain_car", "time_limit": 3}, 30)
    np.testing.assert_array_equal(rows["truncated"], np.arange(30) % 3 == 2)
    assert (rows["next_observation"][:, 1] != 0).all() and (rows["observation"][::3, 1] == 0).all()


def test_an_error_inside_a_gymnasium_environment_is_raised():
    with pytest.raises(RuntimeError, match="the simulator crashed"):
        generate({"name": "gymnasium", "id": "tests/Broken-v0"}, 5)


def test_a_step_in_another_form_is_refused():
    gymnasium.register("tests/Dated-v0", Dated)
    with pytest.raises(UserError, match="`step` of tests/Dated-v0 gave .*truncated, info"):
        generate({"name": "gymnasium", "id": "tests/Dated-v0"}, 5)


def test_a_nan_observation_is_refused_with_its_dimension():
    with pytest.raises(UserError, match="in dimension 1, that is not a number"):
        generate({"name": "gymnasium", "id": "tests/Spoiled-v0"}, 5)


def test_encoding_is_last_dimension_fastest():
    assert encode(spaces.MultiDiscrete([2, 3, 4]), (1, 2, 3)) == 23
    assert encode(spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), (1, 0)) == 3
    with pytest.raises(UserError, match="is not in"):
        encode(spaces.Discrete(3), 3)


_leaves = st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-2, 2)) | st.builds(
    spaces.MultiDiscrete, st.lists(st.integers(1, 3), min_size=1, max_size=3)
)


@given(
    st.recursive(
        _leaves,
        lambda parts: (
            st.builds(spaces.Tuple, st.lists(parts, min_size=1, max_size=2))
            | st.builds(spaces.Dict, st.dictionaries(st.sampled_from("ba"), parts, min_size=1))
        ),
        max_leaves=4,
    )
)
def test_decode_inverts_encode(space):
    space.seed(0)
    element = space.sample()
    again = decode(space, encode(space, element))
    assert again in space
    np.testing.assert_array_equal(spaces.flatten(space, again), spaces.flatten(space, element))
