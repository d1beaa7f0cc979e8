import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.stats import comparisons, intervals, pooled


def by_run(scores, first=0):
    return {f"l{n}": dict(enumerate(row, first)) for n, row in enumerate(scores)}


@given(st.lists(st.integers(-5, 5), min_size=2, max_size=8))
def test_the_sign_flip_test_counts_every_pattern(values):
    sums = [np.dot(signs, values) for signs in itertools.product([1, -1], repeat=len(values))]
    expected = np.mean(np.abs(sums) >= abs(sum(values)))
    assert comparisons.sign_flip_test(np.array([values], float)) == pytest.approx([expected])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=6))
def test_holm_is_the_closure_of_bonferroni(p):
    every = range(len(p))
    subsets = [s for size in every for s in itertools.combinations(every, size + 1)]
    closed = [max(min(len(s) * min(p[j] for j in s), 1) for s in subsets if i in s) for i in every]
    assert comparisons.holm(np.array(p)) == pytest.approx(closed)


def test_a_pair_uses_the_runs_that_both_have():
    rng = np.random.default_rng(0)
    world = 100 * rng.normal(size=20)
    low, high = world + rng.normal(size=20), world + 2 + rng.normal(size=20)
    learners = {"low": dict(enumerate(low)), "high": dict(enumerate(high[10:], 10))}
    (pair,) = comparisons.compare({"episodic": learners})
    assert (pair.first, pair.second, pair.runs, pair.decided) == ("high", "low", 10, True)
    expected = stats.ttest_rel(high[10:], low[10:]).confidence_interval()
    assert (pair.low, pair.high) == pytest.approx(expected)
    assert pair.improvement == pytest.approx((high[10:, None] > low[10:]).mean())


def test_a_pair_whose_interval_holds_zero_is_undecided():
    (pair,) = comparisons.compare({"episodic": by_run([[1.0] * 11 + [100], [0.0] * 12])})
    assert pair.p_holm < 0.01 and pair.low < 0 and not pair.decided


def test_a_tie_is_half_an_improvement():
    assert comparisons.improvement(np.array([1.0, 2]), np.array([1.0, 1])) == 0.75


@pytest.mark.parametrize("scores", [[[1.0], [0.0]], [[1.0, 2], [1.0, 2]], [[np.nan, 1], [0, 0]]])
def test_what_cannot_be_tested_is_undecided(scores):
    (pair,) = comparisons.compare({"episodic": by_run(scores)})
    assert (pair.p, pair.decided) == (1, False) and not np.isfinite(pair.more_runs)


def family_wise_error(trials, runs):
    """Four equal learners under two objectives, with skewed noise that a run's draws share."""
    rng, errors = np.random.default_rng(0), np.zeros(2)
    for _ in range(trials):
        scores = rng.exponential(size=(2, 4, runs)) + 5 * rng.normal(size=runs)
        pairs = comparisons.compare({"a": by_run(scores[0]), "b": by_run(scores[1])})
        errors += any(pair.decided for pair in pairs), any(pair.p <= 0.05 for pair in pairs)
    return errors / trials


@pytest.mark.parametrize(
    ("trials", "runs"), [(300, 10), pytest.param(1000, 15, marks=pytest.mark.slow)]
)
def test_the_family_wise_error_is_at_most_five_percent(trials, runs, monkeypatch):
    monkeypatch.setattr(comparisons, "runs_needed", lambda *_: np.nan)
    adjusted, unadjusted = family_wise_error(trials, runs)
    print(adjusted, unadjusted)
    assert 0 < adjusted <= 0.05 + 2 * (0.05 * 0.95 / trials) ** 0.5
    assert unadjusted > 0.2


def test_the_runs_asked_for_decide_four_times_in_five():
    rng = np.random.default_rng(0)
    seen = stats.zscore(rng.normal(size=10), ddof=1) + 0.4
    runs = int(comparisons.runs_needed(seen, 0.01))
    found = comparisons.sign_flip_test(rng.normal(0.4, 1, (1000, runs)), 2000) <= 0.01
    assert found.mean() == pytest.approx(0.8, abs=0.05)


def test_even_a_certain_difference_needs_enough_sign_patterns():
    assert comparisons.runs_needed(np.ones(3), 0.05) == 6


def test_the_chance_of_being_chosen_matches_every_resample():
    scores = np.array([[0.0, 0, 5], [1, 2, 1], [9, 9, 9], [1, 2, 1]])
    diverged = np.array([[0, 0, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0]], bool)
    winners = [
        min(range(4), key=lambda s: (diverged[s, draw].sum(), -scores[s, draw].sum()))
        for draw in map(list, itertools.product(range(3), repeat=3))
    ]
    expected = np.bincount(winners, minlength=4) / 27
    assert comparisons.chance_of_choice(scores, diverged) == pytest.approx(expected, abs=0.045)


@pytest.mark.parametrize("runs", [15, 46, 200])
def test_a_tolerance_band_holds_what_it_says(runs):
    band = intervals.tolerance(np.random.default_rng(0).random((runs, 5000)))
    assert np.mean(band.high - band.low >= band.coverage) == pytest.approx(0.95, abs=0.01)
    assert (band.coverage >= 0.9) == (runs >= 46)
    left_out = 2 * int(intervals.tolerance(np.arange(runs)).low)
    assert stats.binom.cdf(runs - left_out - 4, runs, 0.9) < 0.95, "a narrower band would do"


def test_45_runs_are_too_few_for_a_band_of_90_percent():
    assert intervals.tolerance(np.arange(45.0)).coverage < 0.9


def test_bootstrap_intervals_are_scipys_for_each_column():
    # Whole numbers add up exactly, so no tie with the sample's mean hangs on the order of a sum.
    samples = np.c_[np.random.default_rng(1).geometric(0.001, (12, 2)), np.full(12, 3.0)]
    _, low, high = intervals.estimate(samples, "bootstrap")
    for column in range(2):
        expected = stats.bootstrap((samples[:, column],), np.mean, rng=np.random.default_rng(0))
        assert (low[column], high[column]) == pytest.approx(expected.confidence_interval)
    assert low[2] == high[2] == 3


def test_pooled_statistics_match_a_plain_stratified_bootstrap():
    rng = np.random.default_rng(0)
    scores, levels = rng.random((12, 4)) + [0, 0.5, 1, 1.5], np.array([0.4, 1.2, 2.0])
    drawn = np.array(
        [np.concatenate([rng.choice(column, 12) for column in scores.T]) for _ in range(4000)]
    )
    middle, above = np.sort(drawn)[:, 12:36].mean(axis=1), (drawn[..., None] > levels).mean(axis=1)
    mean, *ends = pooled.interquartile_mean(scores)
    assert mean == pytest.approx(np.sort(scores, axis=None)[12:36].mean())
    assert ends == pytest.approx(np.percentile(middle, [2.5, 97.5]), abs=0.015)
    shares, *ends = pooled.profile(scores, levels)
    assert shares == pytest.approx([np.mean(scores > level) for level in levels])
    np.testing.assert_allclose(ends, np.percentile(above, [2.5, 97.5], axis=0), atol=1.01 / 48)


def test_pools_match_labels_and_scale_each_experiment():
    experiments = {
        "x": {"episodic": {"a": [7, 0, 5], "b": [10, 10]}},
        "y": {"episodic": {"a": [-4, -2], "b": [-3, -3], "c": [99, 99]}},
        "z": {"episodic": {"a": [1, 1]}, "exact": {"a": [1, 2]}},
    }
    three, two = pooled.pools(experiments)
    assert (three.experiments, list(three.scores)) == (["x", "y", "z"], ["a"])
    assert two.scores["a"].tolist() == [[0, 0], [0.5, 1]]
    assert two.scores["b"].tolist() == [[1, 0.5], [1, 0.5]]
