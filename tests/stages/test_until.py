"""`runs: {at_most, until: decided}`, from the looks to the stored results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import pipeline
from pipeline.cli import plan
from pipeline.config.reading import read_config
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.grid.superseded import superseded
from pipeline.report.conclusion import conclusion
from pipeline.report.reproduce import recipe
from pipeline.stages import agents, until
from pipeline.stages.runtime.job import run_job
from pipeline.stats import sequential
from tests import studies
from tests.stages import test_agents

TD = {"name": "prediction", "critic": "td", "alpha_critic": [0.03, 0.06]}


def section(other, at_most=200, **changes):
    return studies.COLLISION | {
        "environment": "collision",
        "runs": {"at_most": at_most, "until": "decided"},
        "steps": 500,
        "checkpoint_every": 250,
        "learners": {"td": TD, "other": TD | other},
        **changes,
    }


@pytest.fixture
def in_process(monkeypatch):
    """Spares each job its process. The list has the jobs that were run."""
    done = []

    def perform(folder, jobs, cores):
        for name, job in jobs.items():
            run_job(folder, name, 1)
            done.append(job)

    monkeypatch.setattr(until, "_perform", perform)
    return done


@pytest.mark.parametrize(("at_most", "selection_runs"), [(3, None), (200, None), (10_000, 40)])
def test_all_looks_together_spend_less_than_the_error_rate(at_most, selection_runs):
    config = {"at_most": at_most, "selection_runs": selection_runs, "confidence": 0.9}
    looks = sequential.looks(config)
    assert looks == sorted(set(looks)) and looks[-1] == at_most and looks[0] > (selection_runs or 0)
    assert 0 < sum(1 - sequential.confidence(config | {"runs": runs}) for runs in looks) < 0.1


def test_a_clear_pair_stops_at_the_first_look_with_the_cells_of_a_fixed_study(in_process):
    written = section({"alpha_critic": 0.0001})
    study = studies.run(written)
    (pair,) = study.pairs
    assert (study.runs, pair.first, pair.decided) == (10, "td", True)
    assert pair.confidence == pytest.approx(1 - 0.05 / 4)
    assert "It took 10 runs, of at most 200" in conclusion(study, "value_error")
    assert yaml.safe_load(recipe([study]).config)["experiments"]["study"]["runs"] == written["runs"]
    assert not studies.execute("grid.yaml")
    studies.assert_same_results(study, studies.run(written | {"runs": 10}, results="fixed"))


def test_an_open_pair_goes_on_to_the_limit_and_resumes_after_a_kill(in_process, monkeypatch):
    publish = until.publish

    def killed(context):
        if context.experiment.runs == 20:
            raise KeyboardInterrupt
        publish(context)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(until, "publish", killed)
        studies.run(section({}, 24))
    assert pipeline.load("results/study").runs == 10
    assert not any(superseded(Plan("grid.yaml")).values()), "clean would delete the further runs"
    study = studies.run(section({}, 24))
    assert study.runs == 24 and studies.cells_computed(in_process, "evaluate") <= 24 * 4
    assert "stopped at its limit of 24 runs" in conclusion(study, "value_error")
    studies.assert_same_results(study, studies.run(section({}, 24), results="whole"))


def test_a_margin_ends_a_pair_as_equivalent(in_process):
    study = studies.run(section({"lambda": 0.01}, margin=0.05, keep_policies="best"))
    assert study.runs == 10 and study.comparisons().equivalent.all()
    assert "is equivalent to" in conclusion(study, "value_error")
    assert not studies.execute("grid.yaml")


def test_each_condition_stops_on_its_own_and_a_race_keeps_its_choice(in_process):
    vary = {"learners.other.alpha_critic": [0.0001, 0.06]}
    varied = studies.run(section({}, 21, vary=vary, search="race", selection_runs=4))
    assert [study.runs for study in varied.values()] == [10, 21]
    assert not studies.execute("grid.yaml")


def test_an_agent_trains_each_cell_once_until_it_is_decided(
    in_process, monkeypatch, forget_plugins
):
    Path("mine.py").write_text(test_agents.PLUGIN)
    monkeypatch.setattr(agents, "_context", agents._context.__wrapped__)
    learners = {"a": {"name": "noisy", "level": [1, 2]}, "b": {"name": "noisy", "level": 0.5}}
    written = test_agents.section(learners=learners, runs={"at_most": 50, "until": "decided"})
    study = studies.run(written, plugins=["mine.py"])
    assert study.runs == 10 and study.pairs[0].decided and not studies.execute("grid.yaml")
    assert len(Path("trained.txt").read_text().splitlines()) == 3 * 10


@pytest.mark.parametrize(("lead", "made", "taken"), [(5, 35, 10), (0, 35, 30), (0, 60, 40)])
def test_a_table_of_curves_is_read_at_the_same_looks(lead, made, taken):
    noise = (-1.0) ** np.arange(made)
    table = pd.DataFrame({"run": np.tile(range(made), 2), "learner": np.repeat(["a", "b"], made)})
    table = table.assign(step=1, value=np.r_[lead + noise, -noise])
    study = pipeline.curves(table, runs={"at_most": 40, "until": "decided"})
    assert study.runs == study.pairs[0].runs == taken and study.pairs[0].decided == bool(lead)
    with pytest.raises(UserError, match="the first look needs 10 runs"):
        pipeline.curves(table[table.run < 9], runs={"at_most": 40, "until": "decided"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"runs": {"at_most": 20}}, "the key 'until' is missing"),
        ({"runs": {"at_most": 0, "until": "decided"}}, "found 0"),
        ({"runs": {"at_most": 20, "until": "done"}}, "unknown name 'done'"),
        ({"learners": {"td": TD}}, "two learners to compare"),
        ({"margin": -1}, "found -1"),
        ({"until": "decided"}, "belongs under `runs:`"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        read_config(studies.write_config(section({}, **changes)))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"runs": 2}, "its 1 comparison of learners needs at least 3 runs"),
        ({"runs": 4, "search": "race"}, "needs at least 5 runs"),
        (
            {"runs": 4, "learners": dict.fromkeys("abcde", TD)},
            "10 comparisons of learners need at least 5",
        ),
        ({"runs": 3}, None),
        ({"at_most": 40}, "after 10, 20, 30 or 40 runs"),
    ],
)
def test_the_plan_says_when_runs_are_too_few_and_when_it_looks(changes, said):
    [work] = Plan(studies.write_config(section({}, **changes))).works
    assert [said in line for line in plan.about_runs(work)] == [True] * bool(said)


@pytest.mark.slow
def test_snakemake_runs_the_looks_and_then_has_nothing_to_do():
    studies.write_config(section({"alpha_critic": 0.0001}))
    assert "after 10 runs, 0 comparisons left open" in studies.snakemake(
        "--configfile", "grid.yaml"
    )
    assert Path("results/study/report/index.html").exists()
    assert "Nothing to be done" in studies.snakemake("--configfile", "grid.yaml")
