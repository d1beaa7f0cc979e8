import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.stats import comparisons, intervals, paired, pooled, selection


def by_run(scores):
    return {f"l{n}": paired.Scores.of_one_setting(row) for n, row in enumerate(scores)}


@given(st.integers(5, 40), st.integers(0, 10_000))
def test_the_test_of_the_mean_is_scipys_paired_t(runs, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, runs))
    (pair,) = comparisons.compare({"episodic": by_run([a, b])}, "t")
    expected = stats.ttest_rel(*((a, b) if pair.first == "l0" else (b, a)))
    assert (pair.difference, pair.p) == pytest.approx((abs(np.mean(a - b)), expected.pvalue))
    assert (pair.low, pair.high) == pytest.approx(expected.confidence_interval())


@given(st.integers(5, 40), st.integers(0, 10_000))
def test_the_typical_difference_solves_hubers_equation_and_its_interval_inverts_the_test(
    runs, seed
):
    leads = np.random.default_rng(seed).standard_cauchy(runs)
    (pair,) = comparisons.compare({"episodic": by_run([leads, np.zeros(runs)])})

    def tested(centre):
        deviations = (leads if pair.first == "l0" else -leads) - centre
        limit = 2 * np.median(np.abs(deviations))
        t = stats.ttest_1samp(deviations.clip(-limit, limit), 0).statistic
        return 2 * stats.t.sf(abs(t), np.sum(np.abs(deviations) < limit) - 1)

    assert (tested(pair.difference), tested(0)) == pytest.approx((1, pair.p))
    for end, outwards in ((pair.low, -1e-7), (pair.high, 1e-7)):
        assert tested(end + outwards) <= 0.05 <= tested(end - outwards)


@pytest.mark.parametrize("method", ["median", "t"])
@pytest.mark.parametrize(("wins", "decided"), [(14, True), (6, True), (5, False), (2, False)])
def test_ties_are_dropped_as_by_the_sign_test(wins, decided, method):
    (pair,) = comparisons.compare({"episodic": by_run([np.arange(30) < wins, [0] * 30])}, method)
    assert (pair.wins, pair.losses, pair.ties) == (wins, 0, 30 - wins)
    assert pair.decided == decided == (stats.binomtest(wins, wins).pvalue <= 0.05)
    assert pair.low < pair.difference == pytest.approx(wins / 30) and pair.difference < pair.high


def test_a_setting_that_only_ties_or_loses_is_beaten():
    scores = np.array([np.ones(30), np.arange(30) >= 14, np.ones(30)])
    assert comparisons.not_beaten(scores, 0).tolist() == [True, False, True]


@pytest.mark.parametrize("learners", [2, 5])
@pytest.mark.parametrize("runs", [2, 3, 4, 5])
def test_a_streak_of_all_or_nothing_runs_seldom_decides(runs, learners):
    """Such a streak has no variance. The chance of it is 2 / 4^runs for each pair."""
    scores = by_run([[1.0] * runs] + [[0.0] * runs] * (learners - 1))
    pairs = comparisons.compare({"episodic": scores})
    assert pairs[0].decided == (len(pairs) * 2 / 4**runs <= 0.05)
    assert pairs[0].decided == (runs >= comparisons.fewest_runs(len(pairs), 0.95))


@pytest.mark.parametrize("method", ["median", "t"])
@given(st.integers(1, 12), st.integers(2, 4), st.integers(0, 10_000))
def test_a_pairs_test_interval_and_verdict_agree(method, runs, learners, seed):
    rng = np.random.default_rng(seed)
    scores = 3.0 * np.arange(learners)[:, None] - rng.geometric(0.4, (3, learners, runs))
    scores[rng.random(scores.shape) < 0.05] = -np.inf
    compared = by_run(scores[0])
    for n in range(seed % 3 * (runs > 1)):
        compared[f"l{n}"] = selection.out_of_bag(scores[:, n], scores[:, n])
    for pair in comparisons.compare({"episodic": compared}, method):
        assert pair.decided == (pair.p_holm <= 0.05) == (pair.low > 0) and pair.difference >= 0
        assert not pair.low > pair.difference and not pair.high < pair.difference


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
    learners = {
        "low": paired.Scores.of_one_setting(low),
        "high": paired.Scores.of_one_setting(high[10:], 10),
    }
    (pair,) = comparisons.compare({"episodic": learners})
    assert (pair.first, pair.second, pair.runs, pair.decided) == ("high", "low", 10, True)
    leads = high[10:] - low[10:]
    assert leads.min() < pair.low < leads.mean() < pair.high < leads.max()
    assert pair.improvement == np.mean(leads > 0) > 0.8


def test_14_wins_of_15_decide_among_three_learners_and_two_objectives():
    scores = by_run([[1.0] * 14 + [-900], [0.0] * 15, [0.0] * 15])
    pair = comparisons.compare({"a": scores, "b": scores})[0]
    assert (pair.first, pair.decided, pair.wins) == ("l0", True, 14)


@pytest.mark.parametrize("huge", [100, 1e300])
def test_one_huge_lead_does_not_undo_the_others(huge):
    (pair,) = comparisons.compare({"episodic": by_run([[*np.linspace(1, 2, 7), huge], [0.0] * 8])})
    assert pair.decided and 1 < pair.low < pair.difference < 2


@pytest.mark.parametrize("method", ["median", "t"])
def test_a_learner_that_always_diverges_loses(method):
    (pair,) = comparisons.compare({"episodic": by_run([[-np.inf] * 10, [-1e30] * 10])}, method)
    assert (pair.first, pair.decided, pair.difference) == ("l1", True, np.inf)


def test_no_run_scores_a_setting_that_it_helped_to_choose():
    """Each setting is good in one run alone, so tuning can gain nothing on a fresh run."""
    tuned = selection.out_of_bag(np.eye(10), np.eye(10))
    assert not tuned.values[tuned.unseen].any() and tuned.values.any()
    (pair,) = comparisons.compare({"episodic": {"tuned": tuned} | by_run([np.zeros(10)])})
    assert (pair.difference, pair.decided, pair.ties, pair.tuned) == (0, False, 10, True)


@pytest.mark.parametrize(("margin", "equivalent"), [(0.5, True), (0.3, False), (None, False)])
def test_a_pair_is_equivalent_if_its_90_percent_interval_is_within_the_margin(margin, equivalent):
    leads = stats.zscore(np.random.default_rng(0).normal(size=30), ddof=1) + 0.15
    assert stats.ttest_1samp(leads, 0).confidence_interval(0.9).high == pytest.approx(
        0.46, abs=0.01
    )
    (pair,) = comparisons.compare({"episodic": by_run([leads, 0 * leads])}, "t", 0.95, margin)
    assert pair.equivalent == equivalent and pair.high > 0.5 and not pair.decided


@pytest.mark.parametrize(
    ("method", "failed", "equivalent"),
    [("median", 1, True), ("median", 6, False), ("t", 0, True), ("t", 1, False)],
)
def test_failed_runs_do_not_lie_within_a_margin(method, failed, equivalent):
    scores = np.random.default_rng(0).normal(100, 0.1, (2, 30))
    scores[1, :failed] = -np.inf
    (pair,) = comparisons.compare({"episodic": by_run(scores)}, method, 0.95, 1)
    assert pair.equivalent == equivalent


@pytest.mark.parametrize(
    ("score", "runs", "equivalent"), [(500, 5, False), (500, 10, True), (-np.inf, 30, False)]
)
def test_a_few_ties_show_no_equivalence(score, runs, equivalent):
    """Learners that succeed in 95% and in 75% of runs tie five times in a row in 20% of studies."""
    (pair,) = comparisons.compare({"episodic": by_run(np.full((2, runs), score))}, margin=50)
    assert pair.equivalent == equivalent


def test_a_tie_is_half_an_improvement():
    assert comparisons.compare({"episodic": by_run([[1.0, 2], [1.0, 1]])})[0].improvement == 0.75


@pytest.mark.parametrize("method", ["median", "t"])
@pytest.mark.parametrize("scores", [[[1.0], [0.0]], [[1.0, 2], [1.0, 2]], [[-np.inf] * 9] * 2])
def test_what_cannot_be_tested_is_undecided(scores, method):
    (pair,) = comparisons.compare({"episodic": by_run(scores)}, method)
    assert (pair.p, pair.decided) == (1, False) and not np.isfinite(pair.more_runs)


def test_the_family_wise_error_is_at_most_five_percent(monkeypatch):
    """Four equal learners under two objectives, with skewed noise that a run's draws share."""
    monkeypatch.setattr(paired.Test, "_root", lambda *_: np.nan)
    monkeypatch.setattr(paired.Test, "runs_needed", lambda *_: np.nan)
    rng, errors = np.random.default_rng(0), []
    for _ in range(300):
        scores = rng.exponential(size=(2, 4, 12)) + 5 * rng.normal(size=12)
        pairs = comparisons.compare({"a": by_run(scores[0]), "b": by_run(scores[1])})
        errors.append([any(pair.decided for pair in pairs), any(pair.p <= 0.05 for pair in pairs)])
    adjusted, unadjusted = np.mean(errors, axis=0)
    assert adjusted <= 0.05 and unadjusted > 0.2


@pytest.mark.parametrize("statistic", ["Huber mean", "mean"])
def test_the_runs_asked_for_decide_four_times_in_five(statistic):
    seen = stats.zscore(stats.norm.ppf(np.linspace(0.02, 0.98, 20)), ddof=1) + 0.5

    def test(leads):
        return paired.Test(*paired.Scores.of_one_setting(leads)[1:], statistic)

    runs = int(test(seen).runs_needed(0.01))
    studies = np.random.default_rng(0).choice(seen, (500, runs))
    found = [test(leads).p <= 0.01 for leads in studies]
    assert np.mean(found) == pytest.approx(0.8, abs=0.05)


@given(st.lists(st.floats(-1e3, 1e3), min_size=6, max_size=60), st.sampled_from([0.8, 0.9, 0.95]))
def test_the_medians_interval_is_scipys(samples, confidence):
    expected = stats.quantile_test(samples).confidence_interval(confidence)
    ours = intervals.estimate(np.array(samples), "median", confidence)
    assert ours == (np.median(samples), *expected)


def test_collapses_are_counted_and_bounded():
    def counts(*scores, untrained=-1000.0):
        threshold = intervals.collapse_threshold(scores, np.full(9, untrained))
        return [int(np.sum(own < threshold)) for own in scores]

    assert counts(np.r_[np.linspace(-140, -120, 12), -155, -400, -np.inf, 50]) == [2]
    assert counts(np.r_[np.full(14, -13.0), -14]) == [0]
    good, stuck = np.r_[np.full(12, -20.0), -27, -30, -31], np.full(15, -100.0)
    assert counts(good, stuck) == [0, 0] and counts(good, stuck, untrained=-100.0) == [0, 15]
    for floored in (29, 70):
        wide = np.r_[np.full(floored, -500.0), np.linspace(-400, -150, 100 - floored)]
        assert counts(wide, untrained=-500.0) == [floored]
    assert counts(stuck, stuck, untrained=-100.0) == [0, 0]
    assert intervals.share_bound(0, 15) == pytest.approx(0.181, abs=1e-3)
    expected = stats.binomtest(3, 15).proportion_ci()
    assert intervals.share(3, 15) == pytest.approx((0.2, *expected))


def test_the_chance_of_being_chosen_matches_every_resample():
    scores = np.array([[0.0, 0, 5], [1, 2, 1], [9, 9, 9], [1, 2, 1]])
    diverged = np.array([[0, 0, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0]], bool)
    winners = [
        min(range(4), key=lambda s: (diverged[s, draw].sum(), -(scores * ~diverged)[s, draw].sum()))
        for draw in map(list, itertools.product(range(3), repeat=3))
    ]
    expected = np.bincount(winners, minlength=4) / 27
    assert selection.choice_probabilities(np.where(diverged, -np.inf, scores)) == pytest.approx(
        expected, abs=0.045
    )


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
    drawn = np.stack([rng.choice(column, (20_000, 12)) for column in scores.T], axis=2)
    drawn = np.where(rng.random(drawn.shape) < 1 / 24, scores.min(axis=0), drawn)
    middle = stats.trim_mean(drawn, 0.25, axis=1).mean(axis=1)
    mean, *ends = pooled.interquartile_mean(scores)
    assert mean == pytest.approx(stats.trim_mean(scores, 0.25).mean())
    tail = stats.norm.cdf(stats.t.ppf(0.025, 5) * (12 / 11) ** 0.5)
    # Each end's place among the plain resamples, within the noise of 2,000.
    outside = [np.mean(middle < ends[0]), np.mean(middle > ends[1])]
    assert outside == pytest.approx([tail, tail], abs=3 * (tail / 2000) ** 0.5)
    shares = pooled.profile(scores, levels).value
    assert shares == pytest.approx([np.mean(scores > level) for level in levels])


def test_every_experiment_counts_in_a_pool():
    gains = np.array([0.06, 0.36, 0.98, 7.3])
    assert pooled.interquartile_mean(np.tile(gains, (10, 1))).value == pytest.approx(gains.mean())


def test_pools_match_labels_and_take_the_last_runs():
    experiments = {
        "x": {"episodic": {"a": [7, 0, 5], "b": [10, 10]}},
        "y": {"episodic": {"a": [-4, -2], "b": [-3, None], "c": [99, 99]}},
        "z": {"episodic": {"a": [1, 1]}, "exact": {"a": [1, 2]}},
    }
    three, two = pooled.pools(experiments)
    assert (three.experiments, list(three.scores)) == (["x", "y", "z"], ["a"])
    assert two.scores["a"].tolist() == [[0, -4], [5, -2]]
    assert two.scores["b"].tolist() == [[10, -3], [10, -np.inf]]
