"""Curves from elsewhere as studies: `pipeline.curves`, the `curves` learner and `offtrace report`."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline import cli
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.imported import gathering
from pipeline.notebook import from_table
from pipeline.report.reproduce import recipe
from pipeline.results.study import pool
from tests import studies

STEPS = [100, 200, 300]
THEIRS = {"name": "curves", "files": "runs/ppo/lr={alpha}/seed{run}.csv"}


def table(runs=12, steps=STEPS, seed=0):
    """ppo earns 10 x alpha x step, and dqn half of that."""
    index = pd.MultiIndex.from_product(
        [["ppo", "dqn"], [0.1, 0.3], range(runs), steps], names=["learner", "alpha", "run", "step"]
    )
    rows = index.to_frame(index=False)
    level = np.where(rows["learner"] == "ppo", 10, 5) * rows["alpha"] * rows["step"]
    return rows.assign(value=level + np.random.default_rng(seed).normal(size=len(rows)))


def write(rows):
    for (learner, alpha, run), own in rows.groupby(["learner", "alpha", "run"]):
        path = Path(f"runs/{learner}/lr={alpha}/seed{run}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        own[["step", "value"]].to_csv(path, index=False)


def values(rows, learner="ppo"):
    own = rows[rows["learner"] == learner]
    return own["value"].to_numpy().reshape(2, -1, own["step"].nunique(), 1)


@pytest.mark.parametrize("steps", [STEPS, [0, *STEPS], [300]])
def test_a_table_gives_the_score_that_pandas_does_and_writes_nothing(steps):
    rows = table(steps=steps)
    study = pipeline.curves(rows, interval="t")
    assert study.steps.tolist() == steps and not os.listdir()
    held_out = rows.query("alpha == 0.3 and run >= 6 and step > 0")
    expected = held_out.groupby("learner")["value"].mean()
    summary = study.summary().set_index("learner")
    np.testing.assert_allclose(summary["estimate"], expected[summary.index])
    assert summary["alpha"].tolist() == [0.3, 0.3]
    ((first, decided),) = study.comparisons()[["first", "decided"]].to_numpy()
    assert (first, decided) == ("ppo", True)
    np.testing.assert_array_equal(study["ppo"].returns("episodic"), values(rows))
    assert len(study.to_dataframe()) == len(rows)


def test_a_seed_is_not_tuned_as_a_parameter():
    with pytest.raises(UserError, match="column seed would be a parameter of ppo"):
        pipeline.curves(table().assign(seed=lambda rows: rows["run"] + 100))


def test_a_pool_needs_only_one_learner_with_a_value_at_step_0():
    rows = table(steps=[0, *STEPS]).assign(value=lambda rows: -100.0 + rows["step"] / 4)
    late = rows.query("step > 0 or learner == 'dqn'").assign(environment="late")
    sizes = gathering.Sizes(None, 300, 100, beside_others=True)
    gathered = gathering.from_table(late, sizes)["late"]
    config = pipeline.curves(rows).config
    gains = from_table._study("late", dict(config), gathered, "episodic", False).gains()
    assert {label: set(own.round(9)) for label, own in gains.items()} == {
        "ppo": {0.5},
        "dqn": {0.5},
    }
    suite = pipeline.curves(pd.concat([late, rows.assign(environment="whole")]))
    with pytest.raises(UserError, match="late has no such gain in episodic"):
        pool(list(suite.values()))
    assert not pipeline.curves(rows, objective="training_return").gains()


def test_lower_can_be_better():
    with pytest.raises(UserError, match="lower_is_better is 'false'"):
        pipeline.curves(table(), lower_is_better="false")
    study = pipeline.curves(table(), lower_is_better=True, rank_by="final")
    assert study.summary()["alpha"].tolist() == [0.1, 0.1]
    assert study.comparisons()["first"].tolist() == ["dqn"]


def test_a_value_that_is_no_number_fails_its_run():
    rows = table()
    rows.loc[
        rows.eval("learner == 'ppo' and alpha == 0.3 and run == 2 and step == 100"), "value"
    ] = np.inf
    ppo = pipeline.curves(rows)["ppo"]
    assert np.argwhere(ppo.diverged_at >= 0).tolist() == [[1, 2]] and ppo.diverged_at[1, 2] == 100
    assert ppo.chosen() == ppo.setting(alpha=0.1)


def test_whatever_is_missing_or_left_out_is_named():
    rows = table(runs=6)
    lacking = rows.query("not (learner == 'ppo' and alpha == 0.3 and run == 1)")
    study = pipeline.curves(lacking)
    np.testing.assert_array_equal(study["ppo"].returns("episodic"), np.delete(values(rows), 1, 1))
    told = " ".join(study.warnings())
    assert "ppo (alpha=0.3) has 5 of 6 runs" in told and not (study["ppo"].diverged_at >= 0).any()
    assert "not used: run 1 of ppo (alpha=0.1); run 5 of dqn" in told

    for study in (
        pipeline.curves(lacking, runs=6),
        pipeline.curves(rows.query("alpha < 0.2 or run < 2")),
    ):
        assert study.runs == 6 and study["ppo"].settings["alpha"].tolist() == [0.1]
        assert "fewer than 6 runs are left out: ppo (alpha=0.3)" in " ".join(study.warnings())
    study = pipeline.curves(rows.query("learner == 'ppo' or run == 0"), runs=6)
    assert list(study) == ["ppo"] and "left out: all of dqn" in " ".join(study.warnings())
    early = pipeline.curves(rows.query("run != 4 or step < 300"))
    assert "run 4 of ppo (alpha=0.1), at step 200" in " ".join(early.warnings())


def test_several_environments_are_a_suite():
    rows = pd.concat([table(seed=n).assign(environment=name) for n, name in enumerate("ab")])
    suite = pipeline.curves(rows)
    assert list(suite) == ["a", "b"] and set(suite.summary()["alpha"]) == {0.3}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rankby": "final"}, "Did you mean 'rank_by'"),
        ({"rank_by": "best"}, "rank_by: unknown name 'best'"),
        ({"objective": "eval/reward"}, "should be one word"),
        ({"objective": "alpha"}, "none of alpha"),
        ({"runs": 13}, "no setting of ppo has more than 12"),
        ({"selection_runs": 12}, "leaves none of the 12 runs"),
        ({"steps": 50}, "without a value"),
    ],
)
def test_a_wrong_key_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        pipeline.curves(table(), **keys)


def test_a_config_needs_only_the_files_and_reads_a_changed_one_again():
    write(rows := table(runs=4))
    other = THEIRS | {"files": THEIRS["files"].replace("ppo", "dqn")}
    section = {"learners": {"ppo": THEIRS, "dqn": other}}
    study = studies.run(section)
    pd.testing.assert_frame_equal(study.summary(), pipeline.curves(rows).summary())
    assert not studies.execute("grid.yaml")
    Path("again.yaml").write_text(recipe([study]).config)
    assert (
        Plan("again.yaml").works[0].experiment.config["imported"]["digests"]
        == study.config["imported"]["digests"]
    )

    rows.loc[0, "value"] = 7.0
    write(rows)
    jobs = studies.execute("grid.yaml")
    assert {task.label for job in jobs for task in job.tasks} == {"ppo"}
    np.testing.assert_allclose(
        pipeline.load("results/study")["ppo"].returns("episodic"), values(rows)
    )


def test_curves_may_be_called_training_returns():
    write(rows := table(runs=2))
    section = {"learners": {"ppo": THEIRS | {"objective": "training_return"}}}
    study = studies.run(section, "evaluate")
    np.testing.assert_allclose(study["ppo"].returns("training_return"), values(rows))
    assert study.summary()["objective"].tolist() == ["training_return"]


def test_settings_need_be_no_grid_and_parameters_may_be_words():
    for number, name in enumerate(["adam-32-0.1", "adam-64-0.2", "sgd-32-0.2"]):
        Path(f"{name}-0.csv").write_text(f"step,value\n1,{number}\n")
    files = "{optimizer}-{steps}-{alpha}-{run}.csv"
    learner = studies.run({"learners": {"a": {"name": "curves", "files": files}}})["a"]
    assert len(learner.settings) == 3
    assert learner.returns("episodic")[learner.setting(optimizer="adam", alpha=0.2)] == 1
    assert learner.settings["steps_"][learner.chosen()] == 32


def beside(**keys):
    sarsa = {"name": "sarsa", "alpha": 0.1, "gamma": 0.9}
    sizes = {"runs": None, "steps": 300, "checkpoint_every": 150, "experience": "online"}
    return studies.small(**sizes | {"learners": {"ppo": THEIRS, "ours": sarsa}} | keys)


def test_curves_stand_beside_our_own_learners():
    write(rows := table(runs=4))
    study = studies.run(beside(), "aggregate")
    returns = study["ppo"].returns("episodic")[..., :1]
    assert study.runs == 4 and np.isnan(returns[:, :, 0]).all()
    np.testing.assert_allclose(returns[:, :, 1], values(rows)[:, :, 0])
    np.testing.assert_allclose(returns[:, :, 2], values(rows)[:, :, 1:].mean(axis=2))
    assert study.summary()["collapsed"].tolist()[-1] == 0
    assert "ppo: scored elsewhere" in Path("results/study/report/index.html").read_text()


@pytest.mark.parametrize(
    ("section", "message"),
    [
        (beside(checkpoint_every=50), "make `checkpoint_every` 100 or more"),
        (beside(evaluation={"objectives": "training_return"}), "these curves are of episodic"),
        ({"learners": {"ppo": THEIRS}, "search": "race"}, "search has no effect"),
        (
            {"learners": {"ppo": THEIRS | {"files": "run/{run}.csv"}}},
            "learners.ppo: no file matches",
        ),
        ({"learners": {"ppo": THEIRS | {"alpha": 0.1}}}, "unknown key 'alpha'"),
    ],
)
def test_a_config_that_cannot_work_is_refused(section, message):
    write(table(runs=2))
    with pytest.raises(UserError, match=message):
        Plan(studies.write_config(section))


def test_the_command_writes_an_ordinary_experiment_and_nothing_else(monkeypatch):
    write(rows := table(runs=4))
    pattern = "runs/{learner}/lr={alpha}/seed{run}.csv"
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setattr(
        sys, "argv", ["", "report", pattern, "--results", "out", "--lower-is-better"]
    )
    cli.main()
    assert sorted(os.listdir()) == ["out", "runs"]
    summary = pd.read_csv("out/curves/report/summary.csv").set_index("learner")
    expected = pipeline.curves(rows, lower_is_better=True).summary().set_index("learner")
    np.testing.assert_allclose(summary["estimate"], expected["estimate"][summary.index], rtol=1e-5)
    assert list(pipeline.load("out/curves")) == ["dqn", "ppo"]
    assert Path("out/curves/report/learning_curves-episodic.png").exists()
