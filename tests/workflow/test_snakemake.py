"""Real files as targets and inputs, and Snakemake's own tools."""

import json
import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from tests import studies
from tests.studies import ACE, offtrace, shard_stamps, small, snakemake, write_config

STAGES = "generate_experience", "learn_policies", "evaluate_policies", "aggregate_report"
COPY = """
rule copy:
    input: "{results}/study/performance/ace.npy"
    output: "copy.npy"
    shell: "cp {{input}} {{output}}; echo >>copies"
"""


def study(section, name="study"):
    if not Path("Snakefile").exists():
        offtrace("init", ".")
    write_config(section, name, "config/grid.yaml")


@pytest.mark.slow
def test_the_example_rule_follows_the_config_there_and_back():
    arguments = "--snakefile", "examples/downstream.smk", "tables/study/ace.csv", "--no-hooks"
    for steps in (600, 500, 600):
        study(small(steps=steps))
        output = snakemake(*arguments)
        assert "open results/study/report/index.html" in output and "offtrace/" not in output
        results = pipeline.load("results/study")
        returns = results["ace"].returns("episodic")[results.analysis("ace", "episodic").chosen]
        curve = pd.read_csv("tables/study/ace.csv")
        assert curve["step"].max() == steps
        np.testing.assert_allclose(curve["return"], returns.mean(axis=(0, 2)))
        shutil.rmtree(".snakemake")
    assert "Nothing to be done" in snakemake(*arguments)


def test_a_rule_on_a_table_runs_again_exactly_when_the_table_changes():
    def copies(*arguments):
        snakemake("copy.npy", *arguments)
        assert Path("copy.npy").read_bytes() == table.read_bytes()
        return len(Path("copies").read_text())

    study(small())
    table = Path("results/study/performance/ace.npy")
    Path("Snakefile").write_text(Path("Snakefile").read_text() + COPY.format(results="results"))
    assert copies() == 1
    study(small(interval="bootstrap", learners={"ace": ACE, "other": ACE | {"eta": 0}}))
    assert copies("evaluate") == 1 and table.with_stem("other").exists()
    study(small(runs=5))
    os.utime(table, (time.time() + 3600,) * 2)  # as if copied from a machine whose clock is ahead
    assert copies() == 2
    studies.run(small(), name="study")  # an old table comes back while the rule is not asked for
    study(small())
    assert copies() == 3


@pytest.mark.slow
def test_snakemakes_tools_before_and_after_a_run():
    study(small(), "my car")
    table = snakemake("-n")
    assert re.search(r"learn_cells +1\n", table) and ".snakemake" not in table
    for after in (False, True):
        graph, summary = snakemake("--dag"), snakemake("--summary")
        assert all(stage in graph for stage in STAGES) and re.search("experiment: my.car", graph)
        status = "no update" if after else "update pending"
        for name in ("report/summary.csv", "report/index.html", "performance/ace.npy"):
            assert re.search(f"results/my car/{name}\t.*{status}", summary)
        assert ".snakemake/offtrace/" not in summary
        for name in ("experience.npy", "policies/ace.npy"):
            assert bool(re.search(f"results/my car/{name}\t.*no update", summary)) == after
        assert ("Adding learning_curves" in snakemake("--report", "report.html")) == after
        if not after:
            assert not Path("results").exists()
            snakemake("all", "results/my car/experience.npy", "results/my car/policies/ace.npy")
    rules = snakemake("--rulegraph")
    assert all(stage in rules for stage in STAGES)

    before = shard_stamps()
    output = snakemake("--forcerun", "learn")
    assert "not finished cells" in output and "open results/" in output and shard_stamps() == before


@pytest.mark.parametrize(
    "start",
    [
        'config = {"configfile": "grid.yaml", "results": "sweep", "mine": 1}',
        'configfile: "grid.yaml"\nconfig["results"] = "sweep"',
    ],
)
@pytest.mark.slow
def test_use_as_a_module(start):
    write_config(small())
    Path("Snakefile").write_text(
        f'{start}\nmodule study:\n    snakefile: "{studies.ROOT}/Snakefile"\n    config: config\n'
        "use rule * from study as study_*\n"
        "use rule learn_cells from study as study_learn_cells with:\n    priority: 5\n"
        + COPY.format(results="sweep")
    )
    snakemake("copy.npy")
    assert np.load("copy.npy")["episodic"].shape == (2, 4, 4, 3)
    assert "Nothing to be done" in snakemake("copy.npy")


@pytest.mark.slow
def test_keep_going_finishes_the_other_experiment_and_deletes_no_file_of_the_users():
    study(small())
    config = {"experiments": {"blocked": small(), "a {b}": small(), "x" * 30: small()}}
    Path("config/grid.yaml").write_text(json.dumps(config))
    mine = Path("results/blocked/report/coverage.png")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    output = snakemake("--keep-going", status=1)
    assert "coverage.png is in the way" in output and "CalledProcessError" not in output
    assert mine.read_text() == "mine" and Path("results/blocked/performance/ace.npy").exists()
    assert all(Path("results", name, "report/index.html").exists() for name in ("a {b}", "x" * 30))


@pytest.mark.parametrize("results", [".", "{a}", *studies.slow_if(["../out side/", "<a>"], bool)])
@pytest.mark.slow_except("{a}")
def test_odd_labels_and_folders_reach_snakemake_as_text(results):
    Path("here").mkdir()
    os.chdir("here")
    labels = ["<b>", "a,b", "é (1+1)*", "$(x) 'q\"", " a", "-x", "ab" * 40]
    section = small(learners=dict.fromkeys(labels, ACE | {"alpha_actor": 0.1}), runs=1)
    config = {"results": results, "experiments": dict.fromkeys(labels[:4], section)}
    Path("grid.yaml").write_text(json.dumps(config))
    assert re.search(r"draw_report +4\n", snakemake("-n", "--configfile", "grid.yaml"))
    snakemake("evaluate", "--configfile", write_config(section, labels[3], results=results))
    assert {path.stem for path in Path(results, labels[3], "performance").iterdir()} == set(labels)
    assert "Nothing to be done" in snakemake("evaluate", "--configfile", "grid.yaml")


def test_snakemake_never_gets_to_delete_a_users_file_that_has_a_targets_name():
    study(small())
    mine = Path("results/study/experience.npy")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    for option in ("--forceall", "--delete-all-output"):
        assert "experience.npy is in the way" in snakemake(mine, option, status=1)
    assert mine.read_text() == "mine"
