from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

from pipeline import plots
from pipeline.objectives.base import Objective
from pipeline.stages import race as stage
from pipeline.stats import racing, selection, surrogate
from pipeline.store import learner_reader
from tests import studies
from tests.studies import ACE, shard_stamps, small

SWEEP = {
    "alpha_actor": {"powers_of_two": [-8, 0]},
    "alpha_critic": [0.05, 0.2, 900],
    "lambda": [0, 0.5],
}
GRID = small(
    experience="energy_pumping",
    runs=10,
    steps=1500,
    checkpoint_every=75,
    evaluation={"objectives": ["episodic", "excursions"], "episodes": 12, "max_steps": 300},
    learners={"ace": ACE | SWEEP, "single": ACE | {"alpha_actor": 0.1}},
)
RACE = GRID | {"search": "race"}


def test_finalists_that_tie_in_the_final_score_go_by_the_mean(monkeypatch):
    """Settings 0 to 2 end alike, and the last of them got there soonest. Setting 3 was dropped."""
    scores = np.array([[-13.0, -13], [-13, -13], [-13, -13], [-13, np.nan], [-14, -13]])
    means = np.array([[-50.0, -50], [-40, -40], [-30, -30], [-13, -13], [-14, -14]])
    monkeypatch.setattr(
        stage, "_light_scores", lambda _, __, tied, *rest: {"episodic": means[tied]}
    )
    standings = {"episodic": racing.Standings(np.array([0, 4, 1, 2, 3]), scores)}
    stage._break_ties(
        SimpleNamespace(experiment=SimpleNamespace(checkpoints=range(3))), "", standings
    )
    assert standings["episodic"].ranking.tolist() == [2, 4, 1, 0, 3]


def test_a_race_holds_a_part_of_the_grids_numbers_and_marks_the_rest():
    grid, race = studies.run(GRID, results="grid"), studies.run(RACE)
    ran = race["ace"].ran
    assert ran[:, 0].all() and 0.15 < ran.mean() < 0.5 and race["single"].ran.all()
    np.testing.assert_array_equal(
        race["ace"].diverged_at, np.where(ran, grid["ace"].diverged_at, -1)
    )
    stored = sum(
        len(np.load(path, mmap_mode="r")) for path in Path("results/study/policies/ace").iterdir()
    )
    assert stored == ran.sum()
    for objective in race.objectives:
        ours, theirs = race["ace"].returns(objective), grid["ace"].returns(objective)
        assert np.isnan(ours[~ran]).all() and np.isfinite(ours[ran][:, 0, :10]).all()
        np.testing.assert_array_equal(ours[np.isfinite(ours)], theirs[np.isfinite(ours)])
        analysis = race.analysis("ace", objective)
        np.testing.assert_array_equal(ours[analysis.chosen], theirs[analysis.chosen])
        for name, count in (("alpha_actor", 9), ("alpha_critic", 3), ("lambda", 2)):
            members = selection.sensitivity_slice(
                analysis.settings, analysis.ranking, name, analysis.swept
            )
            assert len(members) == count and analysis.chosen in members
            light = np.ix_(members, range(5, 10), racing.light_checkpoints(21), range(10))
            np.testing.assert_array_equal(ours[light], theirs[light])
            curves = selection.run_curves(theirs[light])
            np.testing.assert_allclose(
                analysis.scores(members, analysis.reporting),
                selection.score(curves, racing.light_weights(21, "mean")),
            )
        assert grid.analysis("ace", objective).ranking.tolist().index(analysis.chosen) < 8

    table = np.load("results/study/performance/ace.npy", mmap_mode="r")
    assert len(table) <= 2 and np.isnan(table["episodic"][~table["ran"]]).all()
    np.testing.assert_array_equal(
        table["episodic"][:, 5:], race["ace"].returns("episodic")[table["setting"], 5:]
    )


def test_switching_reuses_cells_but_changes_no_decision():
    alone, grid = studies.run(RACE, results="alone"), studies.run(GRID)
    before = shard_stamps()
    studies.assert_same_results(studies.run(RACE), alone)
    assert shard_stamps() == before
    jobs = studies.execute(studies.write_config(GRID, results="alone"))
    assert studies.cells_computed(jobs, "learn") == np.count_nonzero(~alone["ace"].ran)
    studies.assert_same_results(studies.run(GRID, results="alone"), grid)


def test_another_objective_leaves_a_winner_alone():
    one = RACE | {"evaluation": RACE["evaluation"] | {"objectives": ["episodic"]}}
    first, second = (
        studies.run(section).analysis("ace", "episodic").ranking for section in (one, RACE)
    )
    np.testing.assert_array_equal(first, second)


def test_a_large_race_skips_settings_and_is_reported_without_fitting_again(monkeypatch):
    sweep = {
        "alpha_actor": {"powers_of_two": [-19, 0]},
        "alpha_critic": {"powers_of_two": [-19, 0]},
    }
    section = RACE | {"runs": 4, "steps": 300, "learners": {"ace": ACE | sweep}}
    races, race = [], racing.race
    monkeypatch.setattr(racing, "race", lambda *given: races.append(1) or race(*given))
    study = studies.run(section | {"keep_policies": "best"}, "aggregate")
    assert len(races) == 1 and len(study.analysis("ace").tried) == 160 + 3 * 53
    assert "Blank: not tried" in plots.parameter_map(Figure().subplots(), study, "ace")


def test_an_interrupted_race_resumes_to_the_same_end(monkeypatch):
    whole, fits = studies.run(RACE, results="whole"), [0, 1, 2]
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        predict = surrogate.predict
        patch.setattr(surrogate, "predict", lambda *given: (fits.pop(), predict(*given))[1])
        studies.run(RACE)
    before, resumed = shard_stamps(), studies.run(RACE)
    assert before.keys() < shard_stamps().keys()
    studies.assert_same_results(resumed, whole)


def test_a_race_minimises_an_objective_that_says_so(monkeypatch):
    highest = studies.run(RACE, results="highest").analysis("ace", "excursions")
    monkeypatch.setattr(Objective, "lower_is_better", True)
    lowest = studies.run(RACE).analysis("ace", "excursions")
    first = [np.nan_to_num(a.selection_scores[:, 0], posinf=0, neginf=0) for a in (lowest, highest)]
    np.testing.assert_array_equal(*first)
    finalists = lowest.selection_scores.mean(axis=1)
    assert finalists[lowest.chosen] <= np.nanmedian(finalists)
    assert finalists[lowest.chosen] < highest.selection_scores[highest.chosen].mean()


@pytest.mark.parametrize(
    "index",
    [3, (3, 0), (slice(None), 0, -1), ([1, 5], slice(0, 2)), ([1, 5], [0, 9]), (-1, 0, 2, 1)],
)
def test_large_returns_are_read_as_they_are_indexed(index, monkeypatch):
    eager = studies.run(RACE)["ace"].returns("episodic")
    monkeypatch.setattr(learner_reader, "EAGER_BYTES", 0)
    ace = studies.run(RACE)["ace"]
    lazy = ace.returns("episodic")
    assert not isinstance(lazy, np.ndarray) and lazy.shape == eager.shape
    np.testing.assert_array_equal(lazy[index], eager[index])
    np.testing.assert_array_equal(lazy[ace.ran], eager[ace.ran])
    np.testing.assert_array_equal(np.asarray(lazy), eager)
