import gymnasium
import numpy as np
import pytest

import pipeline.gym  # noqa: F401
from pipeline.config.checking import component
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.experience.transitions import transition_dtype
from pipeline.features.base import Features
from pipeline.objectives.base import Objective, Trial
from pipeline.policies.linear import LinearFamily, Softmax
from tests import dense
from tests.studies import TILES, write_log

PUDDLE_TILES = {"name": "tile_coding", "tiles": [2, 2], "tilings": 2}


def objective(name, environment, features, experience="uniform", rows=None, **options):
    source = Source.create(component(Source, experience, ()))
    source.setup(world := Environment.create(component(Environment, environment, ())))
    encoder = Features.over(world.space, component(Features, features, ()))
    made = Objective.create(component(Objective, {"name": name, **options}, ()))
    made.setup(Trial(source, LinearFamily(Softmax, encoder, world.actions), 0, 0, lambda: rows))
    return made


def returns(made, weights, samples=None):
    return made.evaluate(np.array(weights, float), 0, samples or made.samples).returns


def pumping():
    """Weights of a noisy but successful mountain-car policy."""
    states = np.random.default_rng(0).uniform([-1.2, -0.07], [0.6, 0.07], (2000, 2))
    x = np.array([dense.CAR_TILES(state) for state in states])
    return np.linalg.lstsq(x, np.outer(np.sign(states[:, 1]), [-1.5, 0, 1.5]))[0].T


def plain_rollouts(environment, encode, weights, episodes, max_steps):
    rng, totals = np.random.default_rng(0), np.zeros(episodes)
    for episode in range(episodes):
        observation = environment.reset(seed=episode)[0]
        for _ in range(max_steps):
            chances = dense.softmax(weights @ encode(observation)).cumsum()
            action = np.searchsorted(chances, rng.random())
            observation, reward, terminated, _, _ = environment.step(action)
            totals[episode] += reward
            if terminated:
                break
    return totals


def assert_same_mean(ours, theirs):
    error = np.hypot(ours.std() / ours.size**0.5, theirs.std() / theirs.size**0.5)
    assert abs(ours.mean() - theirs.mean()) < 4 * error < 0.15 * abs(theirs.mean())


def test_tabulated_mountain_car_agrees_with_rollouts_in_gymnasium():
    made, weights = objective("episodic", "mountain_car", TILES, episodes=3000), pumping()
    plain = plain_rollouts(
        gymnasium.make("MountainCar-v0").unwrapped, dense.CAR_TILES, weights, 100, 1000
    )
    assert made.table
    assert_same_mean(returns(made, [weights]), plain)


@pytest.mark.slow
def test_tabulated_puddle_world_agrees_with_rollouts_in_gymnasium():
    made = objective("episodic", "puddle_world", PUDDLE_TILES, episodes=3000, max_steps=30)
    weights = np.random.default_rng(1).normal(0, 0.2, (4, 19)) + [[0.6], [0], [0.6], [0]]
    encode = dense.tile_coder([0, 0], [1, 1], [2, 2], 2)
    plain = plain_rollouts(gymnasium.make("offtrace/PuddleWorld-v0"), encode, weights, 600, 30)
    assert made.table
    assert_same_mean(returns(made, [weights]), plain)


def test_a_python_environment_is_evaluated_like_its_compiled_twin():
    weights = [[0, 0, -3, -1, 0], [0, 0, 3, 1, 0]]
    python = {"name": "gymnasium", "id": "CartPole-v1", "time_limit": 80}
    compiled = {"name": "cart_pole", "time_limit": 80}
    theirs = returns(objective("episodic", python, "identity", episodes=300), [weights] * 2)
    np.testing.assert_array_equal(theirs[0], theirs[1])
    assert theirs.max() == 80
    assert_same_mean(
        returns(objective("episodic", compiled, "identity", episodes=3000), [weights]), theirs[0]
    )


@pytest.mark.parametrize("name", ["episodic", "excursions", "alternative_life"])
def test_a_return_depends_on_neither_the_table_nor_the_other_policies(name):
    weights = pumping() * np.linspace(0, 2, 19)[:, None, None]
    tabulated, direct = (
        objective(name, "mountain_car", TILES, episodes=70, max_steps=300) for _ in "ab"
    )
    direct.table = False
    everything = returns(tabulated, weights)
    assert len(np.unique(everything)) > 50
    np.testing.assert_array_equal(everything[[17, 5]], returns(direct, weights[[17, 5]]))
    np.testing.assert_array_equal(everything[3:, :10], returns(tabulated, weights[3:], samples=10))


def test_cut_off_greedy_and_discount():
    made = objective("episodic", "mountain_car", TILES, max_steps=50, discount=0.9)
    scores = made.evaluate(np.zeros((1, 3, 201)), 0, 20)
    np.testing.assert_allclose(scores.returns, -(1 - 0.9**50) / 0.1)
    assert scores.diagnostics["cut_off"] == [1]
    made = objective("episodic", "aliased_states", "one_hot", greedy=True, episodes=4000)
    scores = made.evaluate(np.array([[[0, 1e-9, 0], [0, 0, 1e-9]]]), 0, 4000)
    assert set(scores.returns[0]) == {1, 2} and scores.returns.mean() == pytest.approx(
        1.5, abs=0.04
    )
    assert scores.diagnostics["cut_off"] == [0]


def test_excursions_really_start_from_the_logged_states():
    rows = np.zeros(5, transition_dtype(2))
    rows["observation"], rows["behaviour_probability"] = (0.45, 0.06), 1
    made = objective("excursions", "mountain_car", TILES, write_log(rows, "a.csv"), rows)
    np.testing.assert_array_equal(returns(made, np.zeros((1, 3, 201))), -1)


ALWAYS_0, ALWAYS_1 = [[50] * 3, [0] * 3], [[0] * 3, [50] * 3]


def test_the_three_weightings_of_the_counterexample():
    """Its episodes have length two, so an exact spacing of 1,000 steps would only see state 0."""
    given = "aliased_states", "one_hot", [0.25, 0.75]
    np.testing.assert_allclose(
        returns(objective("exact", *given), [ALWAYS_0, ALWAYS_1]), [[1.25], [0.875]]
    )
    sampled = returns(objective("excursions", *given, episodes=2000), [ALWAYS_0, ALWAYS_1])
    np.testing.assert_allclose(sampled.mean(axis=1), [1.25, 0.875], atol=0.08)
    own = returns(objective("alternative_life", *given), [ALWAYS_0, ALWAYS_1])
    np.testing.assert_array_equal(own.mean(axis=1), [2, 1])


def test_alternative_life_starts_halfway_through_the_policys_episodes():
    start, own = (
        returns(objective(name, "mountain_car", TILES, episodes=1000), [3 * pumping()])
        for name in ("episodic", "alternative_life")
    )
    assert own.mean() == pytest.approx(-(start**2).mean() / -start.mean() / 2, rel=0.08)


@pytest.mark.parametrize(
    "world",
    [
        "gridworld",
        {"name": "gridworld", "time_limit": 12},
        {"name": "gymnasium", "id": "FrozenLake-v1"},
    ],
)
@pytest.mark.slow_except("world1")
def test_exact_agrees_with_sampled_excursions(world):
    made = objective("exact", world, "one_hot", [0.1, 0.4, 0.4, 0.1], max_steps=20, discount=0.97)
    weights = np.random.default_rng(0).normal(0, 0.5, (1, *made.trial.family.shape)) + [
        [0],
        [1],
        [1],
        [0],
    ]
    sampled = returns(
        objective(
            "excursions",
            world,
            "one_hot",
            [0.1, 0.4, 0.4, 0.1],
            max_steps=20,
            discount=0.97,
            episodes=6000,
        ),
        weights,
    )
    assert 0 < abs(returns(made, weights).item() - sampled.mean()) < 4 * sampled.std() / 6000**0.5
