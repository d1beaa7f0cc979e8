import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from pipeline.stats import racing, surrogate


def grid(**axes):
    columns = zip(*itertools.product(*axes.values()), strict=True)
    return np.asarray(np.rec.fromarrays(list(map(np.array, columns)), names=list(axes)))


def race(table, scores):
    return racing.race(lambda field, runs: {"": scores[field, :runs]}, [""], table, 15)[""]


def hill(table, rng, noise=0.3):
    """Its top is at a = 13, b = 4, c = 9, for the name "y"."""
    truth = -np.hypot(np.hypot(table["a"] - 13, table["b"] - 4), table["c"] - 9)
    truth -= 3 * (table["name"] != "y")
    return truth, truth[:, None] + noise * rng.normal(size=(len(table), 15))


LARGE = grid(a=range(16), b=range(12), c=range(12), name=["x", "y"])


@settings(max_examples=15, deadline=None)
@given(st.integers(2, 256), st.integers(0, 1000))
def test_a_clear_winner_is_found_even_where_neighbours_say_nothing(count, seed):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(count)
    ranking, scores = race(
        grid(a=range(count)), truth[:, None] + rng.uniform(-0.4, 0.4, (count, 15))
    )
    assert ranking[0] == truth.argmax() and not np.isnan(scores[ranking[0]]).any()
    assert sorted(ranking) == list(range(count))


def test_a_large_grid_is_won_from_a_part_of_its_settings_in_any_order_and_on_any_threads():
    rng = np.random.default_rng(0)
    truth, scores = hill(LARGE, rng)
    with threadpool_limits(1):
        first = race(LARGE, scores)
    assert first.ranking[0] == truth.argmax()
    assert np.count_nonzero(~np.isnan(first.scores)) < len(LARGE) / 2
    shuffled = rng.permutation(len(LARGE))
    with threadpool_limits(3):
        second = race(LARGE[shuffled][["name", "c", "a", "b"]], scores[shuffled])
    np.testing.assert_array_equal(shuffled[second.ranking], first.ranking)


@pytest.mark.parametrize("change", [lambda x: x + 100, lambda x: x + 5, lambda x: x * 2.0**-40])
def test_the_sign_and_unit_of_scores_decide_nothing(change):
    table = LARGE[::13]
    scores = hill(table, np.random.default_rng(0), 2)[1].round(2) * 4 // 1
    np.testing.assert_array_equal(race(table, change(scores)).ranking, race(table, scores).ranking)


def test_a_best_setting_beside_diverged_and_exploded_ones_wins():
    table, rng = grid(a=range(20), b=range(5)), np.random.default_rng(0)
    scores = (table["a"] - abs(table["b"] - 2))[:, None] + rng.normal(0, 0.1, (100, 15))
    scores[table["a"] > 3] = -(10.0 ** (15 * table["a"][table["a"] > 3, None]))
    scores[table["a"] > 16] = scores[:, 3] = -np.inf
    assert table[race(table, scores).ranking[0]].tolist() == (3, 2)


@pytest.mark.parametrize("score", [-np.inf, -1000, 0])
def test_a_race_of_equals_ends(score):
    table = LARGE[::11]
    ranking, scores = race(table, np.full((len(table), 15), score, float))
    assert sorted(ranking) == list(range(len(table))) and (scores[ranking[0]] == score).all()


def test_coordinates_are_ranks_for_any_set_of_settings():
    table = np.array(
        [("x", 0.001, np.nan, [4, 4]), ("x", 0.1, 1, [8, 4]), ("y", 100, 2, [16, 4])],
        [("a", "U1"), ("b", "f8"), ("c", "f8"), ("d", "i8", 2)],
    )
    places = surrogate.coordinates(table)
    assert places[:, 2:].T.tolist() == [[0, 1, 2], [0.5, 0, 1], [0, 1, 2]]
    assert np.linalg.norm(places[0, :2] - places[2, :2]) == pytest.approx(2 * surrogate.LENGTH)
    assert np.ptp(surrogate.coordinates(grid(a=np.arange(200) ** 2.0))) == pytest.approx(15)


def test_a_grown_grid_keeps_its_lots():
    np.testing.assert_array_equal(surrogate.lots(LARGE)[:500], surrogate.lots(LARGE[:500]))
