import collections
import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pipeline.gym  # noqa: F401
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from tests import studies

VIEWS = ["coordinates", "image", "planes", "index"]


def make(**parameters):
    return gymnasium.make("offtrace/Sandbox-v0", **parameters).unwrapped


def create(**parameters):
    return Environment.create({"name": "sandbox", **parameters})


@pytest.mark.parametrize("view", VIEWS)
def test_passes_gymnasiums_checker(view):
    check_env(make(rows=3, columns=6, observation=view, render_mode="rgb_array"))


@given(st.integers(1, 6), st.integers(2, 7), st.lists(st.integers(0, 3), max_size=40), st.randoms())
def test_moves_stay_on_the_grid_and_only_the_goal_pays(rows, columns, actions, random):
    cell, goal = random.sample(list(itertools.product(range(rows), range(columns))), 2)
    env = make(rows=rows, columns=columns, start=cell, goal=goal)
    env.reset(seed=0)
    for action in actions:
        down, right = [(0, 1), (0, -1), (1, 0), (-1, 0)][action]
        if cell[0] + down in range(rows) and cell[1] + right in range(columns):
            cell = cell[0] + down, cell[1] + right
        seen, reward, terminated, _, _ = env.step(action)
        edge = cell[0] in (0, rows - 1) or cell[1] in (0, columns - 1)
        expected = [cell[0] / rows, cell[1] / columns, goal[0] / rows, goal[1] / columns, edge]
        np.testing.assert_allclose(seen, expected, rtol=1e-6)
        assert reward == terminated == (cell == goal)


def test_pictures_and_numbers_of_a_wide_grid():
    def seen(view, **more):
        return make(rows=2, columns=3, start=[1, 0], observation=view, **more).reset(seed=0)[0]

    image = np.array([[3, 3, 3, 3, 3], [3, 0, 0, 2, 3], [3, 1, 0, 0, 3], [3, 3, 3, 3, 3]])
    np.testing.assert_array_equal(seen("image", goal=[0, 2]), image)
    planes = np.stack([image == 1, image == 2, image == 3], axis=-1)
    np.testing.assert_array_equal(seen("planes", goal=[0, 2]), planes)
    assert seen("index", goal=[0, 2]) == 3
    assert create(rows=2, columns=3, observation="index").observe((1, 0, 0, 2)) == (3 + 6 * 2,)


@pytest.mark.parametrize("view", VIEWS)
def test_every_state_comes_back_from_its_observation(view):
    environment = create(rows=3, columns=7, observation=view)
    for state in itertools.product(range(3), range(7), repeat=2):
        seen = np.array(environment.observe(state), np.float32)
        assert environment.restore(seen) == state


@pytest.mark.parametrize(
    ("given", "pairs"), [({}, 30), ({"start": [1, 2]}, 5), ({"goal": [1, 0]}, 5)]
)
def test_starts_are_uniform_over_distinct_cells(given, pairs):
    environment, rng = create(rows=2, columns=3, **given), np.random.default_rng(0)
    counts = collections.Counter(environment.start(rng) for _ in range(6000))
    assert len(counts) == pairs
    for state in counts:
        cells = {"start": list(state[:2]), "goal": list(state[2:])}
        assert cells["start"] != cells["goal"] and cells | given == cells
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rows": 2, "columns": 5, "goal": [4, 1]}, r"goal: \[4, 1\] is off the 2 x 5 grid"),
        ({"start": [-1, 0]}, r"start: \[-1, 0\] is off"),
        ({"start": [1, 1], "goal": [1, 1]}, "should differ"),
        ({"rows": 1, "columns": 1}, "no room"),
        ({"observation": "plane"}, "Did you mean 'planes'"),
    ],
)
def test_mistakes_are_refused(parameters, message):
    with pytest.raises(UserError, match=message):
        make(**parameters)


@pytest.mark.slow
def test_tabular_q_learning_finds_the_goal_from_everywhere():
    section = studies.small(
        environment={"name": "sandbox", "rows": 2, "columns": 4, "observation": "index"},
        features="one_hot",
        runs=2,
        steps=30000,
        checkpoint_every=30000,
        evaluation={"episodes": 100, "max_steps": 4},
        learners={"q": {"name": "q_learning", "alpha": 1, "gamma": 0.9}},
    )
    returns = studies.run(section)["q"].returns("episodic")
    assert returns[:, :, 0].mean() < 0.5 and returns[:, :, -1].min() == 1
