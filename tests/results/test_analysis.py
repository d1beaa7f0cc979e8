"""What a study says of made-up runs whose right reading is plain."""

import numpy as np
import pytest
import yaml
from matplotlib.figure import Figure

from pipeline import plots
from pipeline.report import tables
from pipeline.report.conclusion import conclusion
from pipeline.results.study import pool
from pipeline.results.warnings import edges
from pipeline.results.warnings import learners as learner_warnings
from pipeline.stats import pooled, trends
from tests import studies
from tests.report.cases import drawn
from tests.stats.tables import Resampled, curves, study_of, table_of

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


@pytest.mark.parametrize("rank_by", ["final", "last_sixth"])
def test_the_score_that_ranks_is_that_of_the_table_the_verdict_and_the_figures(rank_by, tmp_path):
    """Both settings of q end at -13, and the second gets there sooner."""
    noise = np.linspace(0, 0.1, 12)[:, None]
    q = table_of([noise + [-100, -90, -80, -13], noise + [-100, -60, -50, -13]])
    sarsa = table_of([noise + [-100, -17, -17, -17]])
    assert "sarsa beats q" in conclusion(Resampled({"q": q, "sarsa": sarsa}), "episodic")
    study = Resampled({"q": q, "sarsa": sarsa}, rank_by=rank_by)
    assert "q beats sarsa" in conclusion(study, "episodic")
    summary = study.summary()
    assert summary.estimate.tolist() == pytest.approx([-13, -17], abs=0.1)
    assert summary.over_time.tolist() == pytest.approx([-41, -17], abs=0.1)
    assert summary.setting[0] == 1 and study.chances("q").tolist() == [0, 1]
    assert study.pairs[0].difference == pytest.approx(4)
    line = drawn(plots.sensitivity, study, "alpha").lines[0]
    assert line.get_ydata() == pytest.approx([-13, -13], abs=0.1)
    tables.write_latex(study, tmp_path / "summary.tex")
    assert "q & $-12.92$" in (tmp_path / "summary.tex").read_text()


@pytest.mark.parametrize("runs", [3, 5, 10])
def test_a_sweep_of_few_runs_decides_a_clear_pair(runs):
    noise = np.random.default_rng(0).normal(size=(2, 6, runs))
    study = study_of(good=noise[0] - 16, poor=noise[1] - 100)
    (pair,) = study.pairs
    assert (pair.first, pair.decided, pair.runs) == ("good", True, runs)
    assert pair.low < 84 < pair.high and "good beats poor" in conclusion(study, "episodic")


def test_too_few_runs_are_called_so():
    text = conclusion(study_of(a=[-16.0, -17, -18], b=[-50.0] * 3, c=[-100.0] * 3), "episodic")
    assert "too few runs to decide anything" in text and "takes 4 compared runs" in text


def test_a_verdict_against_the_tables_order_is_explained():
    """The table shows the last five runs of the setting that led in the first five."""
    fluke = np.r_[np.full(5, -9.0), np.full(25, -30.0)]
    study = study_of(a=[fluke, np.full(30, -10.0)], b=np.linspace(-21, -19, 30))
    study.config["selection_runs"] = 5
    text = conclusion(study, "episodic")
    assert (
        text.startswith("b has the best")
        and "a beats b goes against the order of the table" in text
    )


def test_the_sentence_counts_ties():
    text = conclusion(study_of(a=-100.0 + (np.arange(30) < 14), b=np.full(30, -100.0)), "episodic")
    assert "a beats b" in text and "a has 14 wins, 0 losses and 16 ties" in text


def test_a_learner_that_never_leaves_the_floor_collapses_and_a_good_one_does_not():
    good, stuck = np.r_[np.full(12, -20.0), -27, -30, -31], np.full(15, -100.0)
    study = Resampled(
        {"good": table_of(curves(good, -100)), "stuck": table_of(curves(stuck, -100))}
    )
    assert study.summary().collapsed.tolist() == [0, 15]
    assert "collapses more often" not in conclusion(study, "episodic")


@pytest.mark.parametrize(
    ("errors", "grows"),
    [
        (np.geomspace(8, 1_282_356, 101), True),
        (np.linspace(8, 200, 21), True),
        (np.r_[0, np.geomspace(1, 1e3, 10)], True),
        (np.array([8, 1e9]), True),
        (np.geomspace(8, 0.1, 21), False),
        (np.minimum(np.geomspace(8, 1e9, 21), 500), False),
        (np.r_[np.geomspace(8, 1e9, 20), 3], False),
        (np.r_[np.geomspace(8, 1e9, 20), np.inf], False),
    ],
)
def test_growth_without_bound_is_told_from_a_plateau_a_spike_and_a_failure(errors, grows):
    assert trends.unbounded(-errors[None], 10).tolist() == [grows]


def test_growth_without_bound_is_named():
    study = Resampled({"td": table_of([[-np.geomspace(8, 1_282_356, 21)] * 6])})
    text = conclusion(study, "episodic")
    assert "without bound in 6 of 6 runs, from −8.000 to −1,282,356.0" in text
    assert study.summary()[["diverged", "unbounded"]].values.tolist() == [[0, 6]]
    assert "without bound" in learner_warnings.warnings([study.analysis("td")])[0]


def test_weights_that_never_change_are_named():
    study = study_of(a=np.full(6, 22.0))
    row = np.zeros((), [("weights", float, (3, 2)), (learner_warnings.EPISODE_REWARD, float, 20)])
    row[learner_warnings.EPISODE_REWARD] = np.minimum(np.arange(20) * 50, 500)
    study["a"].arrays.stored_policy = lambda *_: row
    (warning,) = learner_warnings.warnings([study.analysis("a")])
    assert "weights never change" in warning and "return 500" in warning
    assert "weights of a never change" in conclusion(study, "episodic")
    row["weights"][1] = 1
    assert not learner_warnings.warnings([study.analysis("a")])


@pytest.mark.parametrize(
    ("alphas", "advice"),
    [([0.2, 0.3, 0.4], "0.1 and 0.05"), ([0.15, 0.25, 0.45], "0.05 and 0.025")],
)
def test_an_edge_warning_never_suggests_a_step_size_of_0(alphas, advice):
    table = table_of(curves(np.random.default_rng(0).normal(size=(3, 30)) - [[100], [120], [140]]))
    table.settings["alpha"] = table.sweep["alpha"] = alphas
    (warning,) = edges.warnings(Resampled({"a": table}).analysis("a"))
    assert warning.endswith(f"Add {advice}.")


def test_a_lucky_value_on_the_edge_gets_no_warning_and_a_trend_does():
    noise = np.random.default_rng(0).normal(size=(3, 30))
    lucky = study_of(a=-100 + noise + [[0], [0], [1]]).analysis("a")
    assert lucky.chosen == 2 and not list(edges.warnings(lucky))
    (warning,) = edges.warnings(study_of(a=noise + [[-130], [-110], [-100]]).analysis("a"))
    assert "largest alpha tried, 0.5," in warning and warning.endswith("Add 1 and 2.")


def test_bairds_counterexample_is_reported_as_growing_without_bound():
    section = yaml.safe_load((studies.ROOT / "config/baird.yaml").read_text())["experiments"][
        "baird"
    ]
    section |= {"runs": 3, "learners": {"td": section["learners"]["td"]}}
    study = studies.run(section | {"evaluation": {"objectives": ["value_error"]}})
    assert "grows without bound in 3 of 3 runs" in conclusion(study, "value_error")
    assert "grows without bound" in plots.divergence(Figure().subplots(), study, "td", 0, 0)
