import gymnasium
import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.experience.transitions import transition_dtype
from tests import dense
from tests.studies import train, write_log


def gym(id, **kwargs):
    return {"name": "gymnasium", "id": id, "kwargs": kwargs}


WORLD = {"name": "gridworld", "time_limit": 40, "terminal_cells": [[4, 4]], "start_cell": [3, 2]}


@pytest.mark.parametrize("name", ["q_learning", "sarsa"])
@pytest.mark.parametrize("decay", [0, 0.8])
@pytest.mark.slow_except("0-q_learning", "0.8-q_learning", "0.8-sarsa")
def test_online_and_replay_follow_the_dense_equations(name, decay):
    chosen = {"name": name, "alpha": 0.3, "gamma": 0.9, "epsilon": 0.4, "lambda": decay}
    online = train(WORLD, chosen, steps=3001, record=True)
    rows = online.experience()
    assert rows["terminated"].any() and rows["truncated"].any()
    np.testing.assert_allclose(online.weights()[-1], dense.control(rows, 23, 4, chosen), atol=1e-12)
    replayed = train(WORLD, chosen | {"alpha": [0.3, 0.1]}, experience=write_log(rows, "a.csv"))
    np.testing.assert_array_equal(online.weights(), replayed.weights())


@pytest.mark.parametrize("name", ["q_learning", "sarsa"])
def test_a_cut_off_bootstraps_and_restarts_the_trace(name):
    one_state = {"name": "gridworld", "rows": 1, "columns": 1, "walls": [], "time_limit": 5}
    chosen = {"name": name, "alpha": 0.1, "gamma": 0.9, "lambda": 0.9, "epsilon": 1}
    np.testing.assert_allclose(train(one_state, chosen, steps=20_000).weights()[-1], 10)

    rows = np.zeros(2, transition_dtype(1))
    rows["behaviour_probability"], rows["truncated"], rows["action"], rows["reward"] = (
        1,
        True,
        [0, 1],
        [0, 1],
    )
    weights = train(one_state, chosen, experience=write_log(rows, "a.csv")).weights()
    np.testing.assert_array_equal(weights[-1, :, 0], [0, 0.1, 0, 0])


def test_ties_are_broken_at_random_and_epsilon_defaults_to_a_tenth():
    chosen = {"name": "q_learning", "alpha": 0, "gamma": 1}
    rows = train(WORLD, chosen, steps=8000, record=True).experience()
    np.testing.assert_allclose(np.bincount(rows["action"]) / 8000, 0.25, atol=0.02)
    rows = train(WORLD, chosen | {"alpha": 0.5, "gamma": 0.9}, steps=8000, record=True).experience()
    assert rows["behaviour_probability"].min() == pytest.approx(0.1 / 4)


def test_frozen_lake_is_solved():
    chosen = {"name": "q_learning", "alpha": 0.1, "gamma": 0.8, "epsilon": 0.5}
    runs = train(gym("FrozenLake-v1", is_slippery=False), chosen, steps=30_000, runs=10)
    np.testing.assert_array_equal(runs.returns()[0, :, -1], 1)


@pytest.mark.slow
def test_on_the_cliff_sarsa_earns_more_and_q_learning_finds_the_shortest_path():
    chosen = {"name": ["q_learning", "sarsa"], "alpha": 0.5, "gamma": 1}
    runs = train(gym("CliffWalking-v1"), chosen, steps=50_000, episodes=500, runs=10)
    q, sarsa = ([runs.series(s, run)["episode_reward"] for run in range(10)] for s in (0, 1))
    assert (
        np.shape(q) == (10, 500)
        and np.mean(np.array(sarsa)[:, 100:]) > np.mean(np.array(q)[:, 100:]) + 10
    )
    np.testing.assert_array_equal(runs.returns()[0, :, -1], -13)
    np.testing.assert_array_equal(runs.weights()[-1], runs.weights()[-2])


def test_taxi_is_solved_and_its_policy_drives_gymnasiums_taxi():
    runs = train(
        gym("Taxi-v4"), {"name": "q_learning", "alpha": 0.5, "gamma": 0.99}, steps=1_000_000
    )
    policy, taxi, returns = runs.policy(seed=0), gymnasium.make("Taxi-v4"), []
    for seed in range(100):
        (observation, _), total, terminated, truncated = taxi.reset(seed=seed), 0, False, False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = taxi.step(policy(observation))
            total += reward
        assert terminated
        returns.append(total)
    assert np.mean(returns) > 7


def test_episode_records_match_the_transitions():
    runs = train(WORLD, {"name": "sarsa", "alpha": 0.3, "gamma": 0.9}, steps=1000, record=True)
    rows, series = runs.experience(), runs.series()
    ends = np.flatnonzero(rows["terminated"] | rows["truncated"])
    np.testing.assert_array_equal(series["episode_length"], np.diff(ends, prepend=-1))
    np.testing.assert_allclose(
        series["episode_reward"], np.diff(rows["reward"].cumsum()[ends], prepend=0)
    )


@pytest.mark.parametrize("sees", ["own", "all"])
def test_each_agent_learns_its_part_from_the_shared_reward(sees):
    chosen = {"name": "q_learning", "alpha": 0.2, "gamma": 0.9, "epsilon": 0.2, "lambda": 0}
    runs = train(
        {"name": "rendezvous", "length": 5}, chosen | {"agents": sees}, steps=20_000, record=True
    )
    rows, states = runs.experience(), 5 if sees == "own" else 25
    joint = runs.weights()[-1].reshape(3, 3, 2, states)
    for agent, stored in enumerate([joint[:, 0, 0], joint[0, :, 1]]):
        own = np.zeros(len(rows), transition_dtype(1))
        for name in ("reward", "terminated", "truncated"):
            own[name] = rows[name]
        for name in ("observation", "next_observation"):
            own[name][:, 0] = rows[name][:, agent] if sees == "own" else rows[name] @ [5, 1]
        own["action"] = divmod(rows["action"], 3)[agent]
        np.testing.assert_allclose(stored, dense.control(own, states, 3, chosen), atol=1e-11)
    assert runs.returns()[0, 0, -1].mean() > -2
    assert runs.policy()(np.array([0, 4])).tolist() == [2, 0]


class Levers(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(1)
    action_space = gymnasium.spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 10 * action[0] + action[1], True, False, {}


@pytest.mark.slow
def test_agents_may_have_different_numbers_of_actions():
    gymnasium.register("tests/Levers-v0", Levers)
    learner = {"name": "q_learning", "alpha": 1, "gamma": 0, "epsilon": 1, "agents": "all"}
    runs = train(gym("tests/Levers-v0"), learner, steps=100, record=True)
    rows, expected = runs.experience(), np.zeros((2, 3, 2))
    for action, reward in zip(rows["action"], rows["reward"], strict=True):
        expected[action // 3, :, 0] = expected[:, action % 3, 1] = reward
    np.testing.assert_array_equal(runs.weights()[-1], expected.reshape(6, 2))


def test_agents_need_an_action_in_parts():
    with pytest.raises(UserError, match="a part for each agent"):
        train(WORLD, {"name": "sarsa", "alpha": 0.1, "gamma": 1, "agents": "own"}, steps=10)


def test_a_recorded_run_takes_room_for_the_steps_that_ran():
    chosen = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9, "epsilon": 1}
    runs = train(WORLD | {"time_limit": None}, chosen, steps=10**9, episodes=4000, record=True)
    rows, lengths = runs.experience(), runs.series()["episode_length"]
    assert len(rows) == lengths.sum() > 200_000
    np.testing.assert_array_equal(np.flatnonzero(rows["terminated"]) + 1, lengths.cumsum())


@pytest.mark.parametrize("decay", [1e-9, 0.3, 0.95, 1])
def test_postponed_updates_equal_the_dense_equations_beside_any_neighbours(decay):
    chosen = {"name": "sarsa", "alpha": 0.02, "gamma": 1, "epsilon": 0.1, "lambda": decay}
    keys = {"steps": 3001, "experience": "uniform"}
    alone = train(WORLD, chosen, checkpoint_every=3001, **keys)
    expected = dense.control(alone.experience(), 23, 4, chosen)
    np.testing.assert_allclose(alone.weights()[-1], expected, atol=1e-12)
    among = train(WORLD, chosen | {"lambda": [decay, 0, 0.5]}, checkpoint_every=100, **keys)
    np.testing.assert_array_equal(among.weights(0)[-1], alone.weights()[-1])
    untraced = train(WORLD, chosen | {"lambda": 0}, checkpoint_every=100, **keys)
    np.testing.assert_array_equal(among.weights(1), untraced.weights())


def test_a_postponed_overflow_is_noticed_at_its_step():
    chosen = {"name": "sarsa", "alpha": 50, "gamma": 1, "epsilon": 0.1, "lambda": 0.9}
    runs = train(WORLD, chosen, steps=3000, experience="uniform", checkpoint_every=1)
    step, rows = runs.diverged_at[0, 0], runs.experience()
    assert np.isfinite(runs.weights()[:step]).all()
    with np.errstate(all="ignore"):
        assert np.isfinite(dense.control(rows[: step - 2], 23, 4, chosen)).all()
        assert not np.isfinite(dense.control(rows[: step + 1], 23, 4, chosen)).all()
