"""Suites of made-up runs whose right reading is plain, and one through the stages."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pipeline
from pipeline import plots
from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.report.conclusion import over_a_suite
from pipeline.results.suite import Suite
from pipeline.stats import suites
from tests import studies
from tests.report.cases import Page, drawn
from tests.stats.tables import study_of


def suite_of(**experiments):
    return Suite("suite", {name: study_of(name, **own) for name, own in experiments.items()})


def noisy(means, runs=10, seed=0):
    return np.array(means, float)[:, None] + np.random.default_rng(seed).normal(0, 0.1, (3, runs))


def test_the_scale_is_the_rank_among_all_learners_runs():
    scores = {"a": np.array([[1.0, 1, -np.inf]]), "b": np.array([[1e9, 0, 3]])}
    expected = (stats.rankdata([*scores["a"][0], *scores["b"][0]]) - 0.5) / 6
    assert np.ravel(list(suites.scaled(scores).values())) == pytest.approx(expected)


def test_each_learner_shares_one_setting_and_its_sensitivity_is_what_that_costs():
    """Fussy needs another step size in each experiment. The second's unit is a thousand times larger."""
    suite = suite_of(
        x={"fussy": noisy([60, 20, 10]), "steady": noisy([30, 50, 40])},
        y={"fussy": 1000 * noisy([10, 30, 60]), "steady": 1000 * noisy([20, 50, 40])},
        z={"fussy": noisy([60, 20, 10]), "steady": noisy([30, 50, 40])},
    )
    table = suite.summary().set_index(["learner", "experiment"])
    assert table.alpha.tolist() == [0.125] * 3 + [0.25] * 3
    assert table.estimate["fussy"].tolist() == pytest.approx([60, 10_000, 60], rel=0.01)
    assert table.scaled["fussy"].tolist() == pytest.approx([11 / 12, 1 / 12, 11 / 12], abs=0.04)
    assert table.sensitivity.tolist() == pytest.approx([10 / 36] * 3 + [0] * 3, abs=0.02)
    assert table.performance[:, "x"].tolist() == pytest.approx([23 / 36, 9 / 12], abs=0.04)
    (pair,) = suite.pairs
    assert (pair.first, pair.decided) == ("fussy", True) and pair.improvement == pytest.approx(
        2 / 3
    )
    text = over_a_suite(suite, "episodic")
    assert "steady has the best performance" in text and "against the order of the table" in text
    dots = drawn(plots.performance_against_sensitivity, suite).lines[1::2]
    shown = table.loc[(slice(None), "x"), ["sensitivity", "performance"]]
    np.testing.assert_allclose([dot.get_xydata()[0] for dot in dots], shown)


def test_luck_in_choosing_flatters_neither_performance_nor_sensitivity():
    """All 40 settings are equal, so the true performance is 0.5 and the true sensitivity 0."""
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        suite = suite_of(**{name: {"a": rng.normal(size=(40, 10))} for name in "xyz"})
        (one,) = suite.shared()
        covers = one.performance.low <= 0.5 <= one.performance.high
        found.append(
            [one.performance.value, np.mean(one.best_scaled) - np.mean(one.scaled), covers]
        )
    performance, sensitivity, coverage = np.mean(found, axis=0)
    assert (performance, sensitivity) == pytest.approx((0.5, 0), abs=0.05) and coverage >= 0.9


def test_the_reporting_runs_have_no_part_in_the_choice():
    scores = noisy([3, 2, 1])
    scores[2, 5:] = 100
    assert suite_of(x={"a": scores}, y={"a": scores}).summary().alpha.tolist() == [0.125] * 2


def test_every_experiment_has_an_equal_part_in_a_comparison():
    """A narrow win in each of three experiments outweighs a huge loss, with more runs, in one."""
    narrow = {"a": np.arange(8.0) + 0.01, "b": np.arange(8.0)}
    suite = suite_of(w=narrow, x=narrow, y=narrow, z={"a": np.full(40, np.nan), "b": np.ones(40)})
    (pair,) = suite.comparisons().itertuples()
    assert (pair.first, pair.decided, pair.improvement, pair.runs) == ("a", True, 0.75, 8)
    assert "in z, 40 of the shared setting's 40 reporting runs failed" in suite.warnings()[0]


def test_a_table_of_several_environments_gives_a_suite():
    best = {"x": 0.1, "y": 0.1, "z": 0.4}
    rows = [
        (place, label, alpha, run, 10, lead - abs(alpha - best[place]) + run / 1000)
        for place, alpha, run in itertools.product(best, (0.1, 0.2, 0.4), range(10))
        for label, lead in (("a", 1), ("b", 0))
    ]
    columns = ["environment", "learner", "alpha", "run", "step", "value"]
    suite = pipeline.curves(pd.DataFrame(rows, columns=columns))
    assert set(suite.summary().alpha) == {0.1} and suite["z"].summary().alpha.tolist() == [0.4] * 2
    assert suite.summary().sensitivity.tolist() == pytest.approx([1 / 9] * 6)
    assert suite.comparisons()[["first", "decided"]].values.tolist() == [["a", True]]


def test_a_narrower_grid_in_one_experiment_is_named():
    grids = {"x": (0.1, 0.2, 0.4), "y": (0.1, 0.2)}
    rows = [(place, alpha, 0, 10, alpha) for place in grids for alpha in grids[place]]
    table = pd.DataFrame(rows, columns=["environment", "alpha", "run", "step", "value"])
    assert "have only 2 of its 3 settings" in pipeline.curves(table).warnings()[0]


def test_what_is_not_shared_is_said():
    suite = suite_of(x={"a": noisy([1, 2, 3]), "b": np.ones(10)}, y={"a": noisy([1, 2, 3])})
    assert suite.learners == ["a"] and suite.warnings() == [
        "b is left out, as it is missing from y."
    ]
    suite = suite_of(x={"a": np.ones(10)}, y={"a": np.ones(10)})
    suite["y"]["a"].settings["alpha"] = 0.1
    assert "alpha is not shared, as the experiments fix it at 0.5 and 0.1" in suite.warnings()[0]


def write(members, **changes):
    learners = {"ace": studies.ACE, "slow": studies.ACE | {"alpha_actor": 0.001}}
    first = studies.small(learners=learners)
    wider = {"ace": studies.ACE | {"alpha_actor": [0.5, 0.1, 0.01]}}
    second = studies.small(**{"learners": learners | wider, "steps": 300} | changes)
    config = {"seed": 1, "experiments": {"x": first, "y": second}, "suites": members}
    Path("grid.yaml").write_text(pd.Series(config).to_json(indent=1))
    return "grid.yaml"


@pytest.mark.parametrize(
    ("members", "changes", "message"),
    [
        ({"s": ["x", "w"]}, {}, "no experiment 'w'"),
        ({"s": ["x", "x"]}, {}, "two or more different experiments"),
        ({"s": "x"}, {}, "two or more different experiments"),
        ({"X": ["x", "y"]}, {}, "the experiment 'x' has that folder"),
        ({"s": ["x", "y"]}, {"search": "race"}, "y is a race"),
        ({"s": ["x", "y"]}, {"vary": {"steps": [100, 200]}}, "y has `vary`"),
        ({"s": ["x", "y"]}, {"evaluation": {"objectives": "excursions"}}, "no objective is in all"),
        ({"s": ["x", "y"]}, {"learners": {"other": studies.ACE}}, "no learner's label is in all"),
        (
            {"s": ["x", "y"]},
            {"learners": {"ace": studies.ACE | {"alpha_actor": 0.3}}},
            "ace has no setting that is in all of x, y; give it the same values of alpha_actor",
        ),
    ],
)
def test_a_suite_that_cannot_be_made_is_refused_with_its_line(members, changes, message):
    with pytest.raises(UserError, match=f"grid.yaml.*[0-9]+.*{message}"):
        read_config(write(members, **changes))


def test_a_suite_gets_a_report_that_follows_its_experiments():
    studies.execute(write({"both": ["x", "y"]}), "aggregate")
    table, suite = pd.read_csv("results/both/report/summary.csv"), pipeline.load("results/both")
    assert table[["learner", "experiment"]].values.tolist() == [
        [label, name] for label in ("ace", "slow") for name in "xy"
    ]
    assert table.alpha_actor[0] == table.alpha_actor[1] and (table.sensitivity >= 0).all()
    for row in table[:2].itertuples():
        learner = suite[row.experiment]["ace"]
        returns = learner.returns("episodic")[learner.setting(alpha_actor=row.alpha_actor)]
        assert row.estimate == pytest.approx(np.median(returns[2:, 1:].mean(axis=(1, 2))))
    assert "With one setting for its 2 experiments" in Page(Path("results/index.html")).text
    assert not studies.execute("grid.yaml", "aggregate")
    studies.execute(write({"both": ["x", "y"]}, runs=2))
    assert not Path("results/both/report/index.html").exists()
