import collections

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline import playing
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.spaces import Space
from pipeline.stats import series
from pipeline.stats.visitation import CHUNK, Visits, bounded

BOX = Space((-1.0, 0.0, 2.0), (1.0, 5.0, 3.0))


def test_counts_equal_numpys_histogram():
    rng = np.random.default_rng(0)
    seen, actions = (
        rng.uniform(BOX.low, BOX.high, (2 * CHUNK + 7, 3)),
        rng.integers(2, size=2 * CHUNK + 7),
    )
    visits = Visits(BOX, 2, bins=4).add(seen, actions)
    ranges = [*zip(BOX.low, BOX.high, strict=True), (0, 2)]
    expected = np.histogramdd(np.c_[seen, actions], (4, 4, 4, 2), ranges)[0]
    np.testing.assert_array_equal(visits.counts, expected.reshape(-1, 2, order="F"))
    np.testing.assert_array_equal(visits.state_counts, expected.sum(axis=3))


def test_the_first_dimension_is_fastest_and_bounds_are_inside():
    points = [[-1, 0, 2], [-0.75, 0, 2], [-1, 0.6, 2], [1, 5, 3], [np.inf, 9, 9], [-9, -9, -9]]
    assert Visits(BOX, 1).states(points).tolist() == [0, 1, 10, 999, 999, 0]


@given(st.lists(st.tuples(st.integers(3, 8), st.integers(0, 2))))
def test_a_discrete_space_is_counted_state_by_state(pairs):
    visits, tally = Visits(Space((3,), (8,), discrete=True), 3), collections.Counter(pairs)
    for state, action in pairs:
        visits.add(state, action)
    for state, action in np.ndindex(6, 3):
        count = tally[state + 3, action]
        assert visits.counts[state, action] == count
        assert visits.bonus(state + 3, action) == pytest.approx(1 / max(count, 1) ** 0.5)
        assert visits.bonus(state + 3, action, rate_power=1) == pytest.approx(1 / max(count, 1))
    states = list(collections.Counter(state for state, _ in pairs).values())
    assert visits.visited == len(states)
    assert visits.entropy == pytest.approx(stats.entropy(states, base=2) if pairs else 0)


def test_sampling_every_state_and_action_gives_an_even_table_and_the_true_dynamics():
    world = Environment.create({"name": "gridworld"})
    states, actions = np.indices((23, 4)).reshape(2, -1).repeat(100, axis=1)
    rows = playing.sample(world, states, actions)
    visits = Visits(world.space, 4).add(rows["observation"], rows["action"])
    assert (visits.counts == 100).all() and visits.entropy == pytest.approx(np.log2(23))
    rightwards = rows[(states < 4) & (actions == 1)]
    moved = rightwards["next_observation"] == rightwards["observation"] + 1
    assert moved.mean() == pytest.approx(0.9, abs=0.045)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        ([[0, 1, 2], [0, np.nan, 2]], [0, 0], "observation 1 is NaN in dimension 1"),
        ([[0, 1, 2], [0, 1, 2]], [0, 2], "action 1 is 2"),
        ([[0, 1, 2]], [-1], "action 0 is -1"),
        ([[0, 1, 2]], [0.5], "action 0 is 0.5"),
        ([[0, 1]], [0], r"shape \(n, 3\)"),
        ([[0, 1, 2]], [0, 0], "as many actions"),
    ],
)
def test_a_mistake_is_named_and_counts_nothing(observations, actions, message):
    visits = Visits(BOX, 2)
    with pytest.raises(UserError, match=message):
        visits.add(observations, actions)
    assert not visits.counts.any()


def test_unbounded_and_huge_spaces_are_refused():
    endless = Space((0.0, -np.inf), (1.0, 3e38))
    with pytest.raises(UserError, match="dimension 1 is unbounded"):
        Visits(endless, 2)
    assert bounded(endless, np.array([[0.5, -2], [0.5, 7]])) == Space((0, -2), (1, 7))
    with pytest.raises(UserError, match="128 dimensions"):
        Visits(Space((0.0,) * 128, (255.0,) * 128, discrete=True), 9)


@given(st.lists(st.integers(0, 700), min_size=1, max_size=3))
def test_aligned_curves_hold_the_means_of_the_windows_that_a_run_fills(lengths):
    curves = [np.arange(1.0, length + 1) for length in lengths]
    x, values, window, longest = series.align(curves.__getitem__, range(len(curves)))
    assert len(x) <= series.MOST_POINTS and len(x) * window >= longest == max(lengths)
    ends = np.minimum(window * np.arange(1, len(x) + 1), longest)
    for row, length in zip(values, lengths, strict=True):
        np.testing.assert_allclose(row, np.where(ends <= length, x, np.nan))
