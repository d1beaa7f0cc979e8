"""What a study says of made-up runs whose right reading is plain."""

import numpy as np
import pytest

from pipeline.report import tables
from pipeline.report.conclusion import conclusion
from pipeline.results.study import pool
from pipeline.results.warnings import edges
from pipeline.results.warnings import learners as learner_warnings
from pipeline.stats import pooled
from tests.stats.tables import Resampled, table_of


def curves(scores, start=-1000.0):
    """(settings, runs) to curves that jump from `start` to their score."""
    scores = np.atleast_2d(scores)
    return np.stack([np.full(scores.shape, start), scores, scores], axis=-1)


def study_of(name="study", interval="median", **scores):
    made = {label: table_of(curves(own)) for label, own in scores.items()}
    return Resampled(made, name=name, interval=interval)


USUAL = np.linspace(-107, -93, 15)


def test_the_summary_leads_with_the_median_and_leaves_out_step_0():
    row = study_of(a=np.r_[-900, USUAL[1:]]).summary().iloc[0]
    assert row[["statistic", "estimate", "low", "high"]].tolist() == ["median", -100, -104, -96]
    assert row[["final", "final_low", "final_high", "collapsed"]].tolist() == [-100, -104, -96, 1]
    assert row["mean"] == pytest.approx((USUAL[1:].sum() - 900) / 15)
    row = study_of(a=np.r_[-900, USUAL[1:]], interval="t").summary().iloc[0]
    assert (row["statistic"], row["estimate"]) == ("mean", row["mean"]) and "assumes" in row[
        "method"
    ]


def test_too_few_runs_are_shown_themselves(tmp_path):
    study = study_of(a=[-3.0, -1, -2])
    assert "its runs score −3.000, −2.000, −1.000" in conclusion(study, "episodic")
    tables.write_latex(study, tmp_path / "summary.tex")
    assert "$-2.000$ $(-3.000, -2.000, -1.000)$" in (tmp_path / "summary.tex").read_text()


def test_collapses_count_against_a_setting():
    risky = np.r_[-900, np.full(29, -90.0)]
    analysis = study_of(a=[risky, np.full(30, -100.0), np.full(30, -101.0)]).analysis("a")
    assert analysis.chosen == 1 and analysis.rivals.tolist() == [0]


def test_a_learner_that_is_usually_better_but_collapses_is_called_so():
    text = conclusion(study_of(safe=USUAL, risky=np.r_[-900, USUAL[1:] + 5]), "episodic")
    assert "risky beats safe" in text and "cannot tell" not in text
    assert "risky is usually better than safe (in 14 of 15 runs), but collapses more often" in text


@pytest.mark.parametrize("interval", ["median", "t", "bootstrap"])
@pytest.mark.parametrize("lost", [np.nan, -np.inf, np.inf])
def test_failed_runs_rank_last_and_are_named(lost, interval):
    study = study_of(interval=interval, lost=np.full(15, lost), sound=1e6 * USUAL)
    assert [analysis.learner.label for analysis in study.ranked()] == ["sound", "lost"]
    text = conclusion(study, "episodic")
    assert "sound beats lost" in text and "sound one: lost in 15 of 15 runs" in text
    assert study.summary()["collapsed"].tolist() == [15, 0]
    swept = study_of(a=[np.full(15, lost), USUAL])
    assert swept.chances("a").tolist() == [0, 1] and not len(swept.rivals("a"))
    assert not list(learner_warnings._runs(swept.analysis("a")))


def test_no_run_or_learner_moves_the_pooled_scores_of_the_others():
    def pooled_with(**more):
        return pool([study_of(name, a=USUAL, b=2 * USUAL, **more) for name in "xy"]).scores

    alone, among = pooled_with(), pooled_with(c=np.r_[-np.inf, -1e9, 5000, USUAL[3:]])
    np.testing.assert_allclose(alone["a"][:, 0], 1 + USUAL / 1000)
    assert all(np.array_equal(alone[label], among[label]) for label in "ab")
    assert np.isfinite(pooled.interquartile_mean(among["c"]).value)


def test_a_lucky_value_on_the_edge_gets_no_warning_and_a_trend_does():
    noise = np.random.default_rng(0).normal(size=(3, 30))
    lucky = study_of(a=-100 + noise + [[0], [0], [1]]).analysis("a")
    assert lucky.chosen == 2 and not list(edges.warnings(lucky))
    (warning,) = edges.warnings(study_of(a=noise + [[-130], [-110], [-100]]).analysis("a"))
    assert "largest alpha tried, 0.5," in warning and warning.endswith("Add 1 and 2.")
