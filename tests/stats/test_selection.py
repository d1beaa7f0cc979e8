import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.stats import intervals, racing, selection


@given(st.lists(st.floats(-1e3, 1e3), min_size=2, max_size=30, unique=True), st.floats(0.5, 0.999))
def test_the_t_interval_is_scipys(samples, confidence):
    ours = intervals.estimate(np.array(samples), "t", confidence)
    half = stats.t.ppf((1 + confidence) / 2, len(samples) - 1) * stats.sem(samples)
    np.testing.assert_allclose([ours.high - ours.value, ours.value - ours.low], half, atol=1e-9)


def test_the_run_is_the_unit():
    means = np.array([0, 0, 0, 100, 100.0])[None, :, None, None]
    spread = np.r_[np.full(75, -30.0), np.full(75, 30.0)]
    one, many = (
        intervals.estimate(selection.run_curves(r)[0, :, 0], "t") for r in (means, means + spread)
    )
    assert one == many and one.high - one.low == pytest.approx(136.017, abs=1e-3)


def test_one_run_has_no_interval_and_says_why():
    assert np.isnan(intervals.estimate(np.ones(1)).low)
    assert "1 run, with no interval" in intervals.describe(1, "t", 0.95)
    assert intervals.describe(5, "median", 0.95).endswith("needs 6")


@pytest.mark.parametrize("lost", [np.nan, -np.inf, np.inf])
def test_failed_runs_lose_and_are_never_dropped(lost):
    curves = np.array(
        [[[-9, -1, -1], [-9, lost, -1]], [[-9, -150, -250]] * 2, [[-9, lost, lost]] * 2]
    )
    scores = selection.score(selection.run_curves(curves[..., None]))
    assert scores.tolist() == [[-1, -np.inf], [-200, -200], [-np.inf, -np.inf]]
    assert selection.ranking(scores, np.arange(3)).tolist() == [1, 0, 2]


def test_scores_and_splits():
    weights = [selection.score_weights(12, by) for by in ("mean", "final", "last_sixth")]
    curve = np.r_[-1e9, 1:12]
    assert [selection.score(curve, own) for own in weights] == pytest.approx([6, 11, 10.5])
    assert selection.split_runs(7, None, 2) == (slice(0, 3), slice(3, 7))
    assert selection.split_runs(7, 5, 1)[1] == slice(0, 7)


def test_on_pure_noise_the_interval_covers_zero_95_times_in_100():
    rng, covered, naive = np.random.default_rng(0), [], []
    choosing, reporting = selection.split_runs(30, None, 200)
    for _ in range(3000):
        noise = rng.normal(size=(200, 30))
        chosen = selection.ranking(noise[:, choosing], np.arange(200))[0]
        reported = intervals.estimate(noise[chosen, reporting], "t")
        covered.append(reported.low <= 0 <= reported.high)
        naive.append(noise.mean(axis=1).max())
    assert 0.93 <= np.mean(covered) <= 0.97
    assert np.mean(naive) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("count", [2, 11, 12, 21, 101, 1001])
@pytest.mark.parametrize("rank_by", ["mean", "final", "last_sixth"])
def test_a_light_score_is_the_full_one_for_a_straight_curve(count, rank_by):
    curve, seen = 3.0 * np.arange(count) - 7, racing.light_checkpoints(count)
    assert len(set(seen)) == min(count, 11) and (seen[0], seen[-1]) == (0, count - 1)
    curve[: seen[1]] = curve[seen[1]]  # Before the first light checkpoint, it is taken to be flat.
    curve[0] = -1e9
    light = curve[seen] @ racing.light_weights(count, rank_by)
    assert light == pytest.approx(selection.score(curve, selection.score_weights(count, rank_by)))


def test_a_light_score_tells_fast_learners_apart():
    """The first is better on average, yet behind at every tenth checkpoint."""
    t = np.arange(101)
    curves = np.array([-110 - 890 * np.exp(-t / 0.7), -105 - 895 * np.exp(-t / 1.9)])
    assert curves[0].mean() > curves[1].mean() and (curves[0] <= curves[1])[::10].all()
    light = curves[:, racing.light_checkpoints(101)] @ racing.light_weights(101, "mean")
    assert light[0] > light[1]
    np.testing.assert_allclose(light, curves[:, 1:].mean(axis=1), rtol=0.02)


def test_a_slice_goes_through_the_best_setting_that_has_the_parameter():
    settings = np.array(
        [("trace", np.nan, 1), *[("direct", e, a) for e in (0.1, 0.2) for a in (1, 2)]],
        [("emphasis", "U6"), ("alpha_emphasis", float), ("alpha_actor", float)],
    )
    ranked, swept = np.array([0, 4, 1, 2, 3]), list(settings.dtype.names)
    assert selection.sensitivity_slice(settings, ranked, "alpha_emphasis", swept).tolist() == [2, 4]
    assert selection.sensitivity_slice(settings, ranked, "emphasis", swept).tolist() == [1, 0]
