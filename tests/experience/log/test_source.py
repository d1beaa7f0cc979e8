from pathlib import Path

import numpy as np
import pytest

from pipeline.config.experiments import check_experiment
from pipeline.core import fingerprint
from pipeline.errors import UserError
from pipeline.experience.formats import csv_log
from pipeline.experience.log import Log
from tests import logs, studies

NO_PROBABILITY = ["behaviour_probability"]
Q_LEARNING = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}


def section(environment="mountain_car", objectives="episodic", learner=studies.ACE, **log):
    return studies.small(
        environment=environment, experience={"name": "log", "files": ["a.csv"]} | log, runs=None,
        steps=None, evaluation={"objectives": objectives}, learners={"one": learner},
    )  # fmt: skip


def plan(memo=None, **changes):
    return check_experiment("study", 1, section(**changes), {} if memo is None else memo)


@pytest.fixture(autouse=True)
def files(own_folder):
    for seed, name in enumerate(["a.csv", "b.npz", "c.parquet"]):
        logs.write(name, logs.random_rows(seed=seed))
    logs.write("bare.csv", logs.random_rows(seed=9), NO_PROBABILITY)


def test_each_file_is_a_run_in_any_format():
    study = studies.run(section(files=["a.csv", "b.npz", "c.parquet"]) | {"steps": 40}, "generate")
    assert study.runs == 3
    for run in range(3):
        logs.assert_same(study.experience(run), logs.random_rows(seed=run)[:40])


def test_a_bad_row_stops_the_command_before_any_work():
    rows = logs.random_rows()
    rows["observation"][10, 0] = np.nan
    logs.write("a.csv", rows)
    output = studies.snakemake("--configfile", studies.write_config(section()), status=1)
    assert "a.csv, line 12: observation_0 is NaN" in output
    assert not Path("results/study").exists()


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"files": ["absent.csv"]}, "there is no file 'absent.csv'"),
        ({"environment": "cart_pole"}, "observation has 2 dimensions, but those of cart_pole have 4"),
        ({"files": ["a.csv", "bare.csv"]}, "bare.csv does not give.*policy: uniform.*estimate_policy"),
        ({"policy": "uniform"}, r"line 2: behaviour_probability is .*; it must be 0.333333, as `policy`"),
        ({"files": ["bare.csv"], "policy": [0.5, 0.5, 0]}, "action is 2; it must be one that the stated"),
        ({"policy": "uniform", "estimate_policy": True}, "keep one"),
        ({"objectives": "fqe", "hold_out": 0}, "fqe needs held-out transitions.*`test_files`"),
        ({"objectives": "fqe", "hold_out": 0.5, "test_files": ["b.npz"]}, "held out already"),
        ({"test_files": ["b.npz"]}, "only estimators read `test_files`"),
        ({"objectives": "weighted_is", "test_files": ["bare.csv"]}, "bare.csv does not give"),
        ({"objectives": "fqe", "test_files": ["./a.csv"]}, "holds the same as a.csv"),
        ({"environment": None}, "episodic needs an environment.*weighted_is, fqe"),
    ],
)  # fmt: skip
def test_refusals(changes, message):
    with pytest.raises(UserError, match=message):
        plan(**changes)


def test_no_probability_is_assumed_and_q_learning_needs_none():
    experiment = plan(
        files=["bare.csv"], learner=Q_LEARNING, objectives="fqe", test_files=["b.npz"]
    )
    assert np.isnan(next(experiment.source.rows(1, 0, 50))["behaviour_probability"]).all()


def test_a_stated_behaviour_follows_the_state():
    rows = logs.read("bare.csv", "mountain_car", policy="energy_pumping")
    pushed = rows["action"] == np.where(rows["observation"][:, 1] < 0, 0, 2)
    np.testing.assert_array_equal(rows["behaviour_probability"], np.where(pushed, 0.9, 0.05))


def test_logged_probabilities_are_never_replaced_by_estimates():
    logs.assert_same(logs.read("a.csv", estimate_policy=True), logs.random_rows())
    (said,) = logs.source(["a.csv"], estimate_policy=True).inventory({}).warnings
    assert "is not used" in said and "{behaviour_probability: null, log_probability: null}" in said
    unread = dict.fromkeys(["behaviour_probability", "log_probability"])
    estimated = logs.read("a.csv", estimate_policy=True, columns=unread)["behaviour_probability"]
    assert (estimated != logs.random_rows()["behaviour_probability"]).all()
    assert not logs.source(["a.csv", "bare.csv"], estimate_policy=True).inventory({}).warnings


def test_probabilities_that_begin_late_are_refused(monkeypatch):
    monkeypatch.setattr(csv_log, "BLOCK_BYTES", 90)
    rows = logs.random_rows()
    rows["behaviour_probability"][:40] = np.nan
    with pytest.raises(UserError, match="line 42: behaviour_probability .* as in the first rows"):
        logs.read(logs.write("a.csv", rows))


@pytest.mark.parametrize("environment", ["mountain_car", None])
def test_keys_follow_the_files_that_a_run_uses(environment):
    def keys(**changes):
        given = {"objectives": "fqe", "test_files": ["c.parquet"]} | changes
        experiment = plan(environment=environment, **given)
        variant = experiment.grids["one"].variants[0]
        returns = experiment.returns_key(variant, 0, "fqe", experiment.full)
        return experiment.policy_key(variant, 0), returns

    first = keys()
    Path("moved.csv").write_bytes(Path("a.csv").read_bytes())
    assert keys(files=["moved.csv"]) == keys(files=["a.csv", "b.npz"]) == first
    more = {"files": ["a.csv", "moved.csv"], "test_files": ["c.parquet", "b.npz"]}
    assert keys(**more, objectives=["weighted_is", "fqe"]) == first
    logs.write("c.parquet", logs.random_rows(seed=5))
    assert keys()[0] == first[0] and keys()[1] != first[1]
    rows = logs.random_rows()
    rows["reward"][49] += 1
    logs.write("a.csv", rows)
    assert keys()[0] != first[0]


def test_keys_follow_the_behaviour():
    choices = [{}, {"policy": "uniform"}, {"policy": [0.2, 0.3, 0.5]}, {"estimate_policy": True}]
    experiments = [plan(files=["bare.csv"], learner=Q_LEARNING, **choice) for choice in choices]
    assert len({experiment.experience_key(0) for experiment in experiments}) == 4


def test_stored_experience_does_not_depend_on_the_estimators():
    seen = " ".join(fingerprint.current.parts([Log]))
    assert "cells.py" in seen and "fqe.py" not in seen


def test_the_memo_spares_a_second_reading_but_hides_no_fault(monkeypatch):
    memo = {}
    plan(memo, files=["bare.csv"], policy=[0.2, 0.3, 0.5])
    logs.read("a.csv")  # the latest log is kept in memory
    with monkeypatch.context() as patch:
        patch.setattr(csv_log.CsvTable, "batches", None)
        assert plan(memo, files=["bare.csv"], policy=[0.2, 0.3, 0.5]).steps == 50
    with pytest.raises(UserError, match="stated policy"):
        plan(memo, files=["bare.csv"], policy=[0.5, 0.5, 0])


def discrete_log(path, top):
    rows = logs.random_rows(dimensions=1)
    rows["observation"], rows["next_observation"] = 1, top
    return logs.write(path, rows)


def test_the_implied_environment():
    rows, environment = logs.random_rows(), logs.source(["a.csv", "b.npz"]).environment
    seen = np.concatenate([rows["observation"], rows["next_observation"]])
    assert (environment.space.low, environment.space.high) == (
        tuple(seen.min(0)),
        tuple(seen.max(0)),
    )
    assert environment.actions == 3 and not environment.space.discrete
    space = logs.source([discrete_log("d.csv", 4), discrete_log("e.csv", 6)]).environment.space
    assert (space.low, space.high, space.discrete) == ((1,), (6,), True)
    source = logs.source(["d.csv"], test_files=["e.csv"])
    assert source.environment.space.high == (4,)
    assert (next(source.held_out(0, 0, 50))["next_observation"] == 6).all()
    with pytest.raises(UserError, match="e.csv, line 2: next_observation_0 is 6.*name: unknown"):
        logs.source(["e.csv"], source.implied_environment())
    with pytest.raises(UserError, match="2 dimensions in run 0 of the files, and 1 in run 1"):
        logs.source(["a.csv", "d.csv"])


@pytest.mark.parametrize(
    "given, experience, message",
    [
        ({}, "uniform", "unknown only describes logs"),
        ({}, "online", "unknown only describes logs"),
        ({"high": [1]}, "uniform", "one number for each dimension"),
        ({"low": [0.5, 0], "discrete": True}, "uniform", "whole numbers"),
        ({"shape": [3]}, "uniform", "the 2 values"),
    ],
)
def test_the_unknown_environment_is_checked(given, experience, message):
    environment = {"name": "unknown", "actions": 3, "low": [0, 0], "high": [1, 1]} | given
    with pytest.raises(UserError, match=message):
        check_experiment("s", 1, studies.small(environment=environment, experience=experience), {})
