import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.grid.plan import Plan
from pipeline.kernels import processor
from tests import studies
from tests.studies import ACE, execute, offtrace, shard_stamps, small, snakemake, write_config


def test_each_stage_in_turn_from_a_new_folder_with_spaces(monkeypatch):
    offtrace("init", "my {study}")
    monkeypatch.chdir("my {study}")
    arguments = "--configfile", write_config(small(), path="other one.yaml")
    assert "Nothing to be done" not in snakemake("-n", *arguments) and not Path("results").exists()

    snakemake("generate", *arguments)
    study = pipeline.load("results/study")
    assert study.experience(run=3).shape == (600,) and not study["ace"].ran.any()
    snakemake("learn", *arguments)
    ace = pipeline.load("results/study")["ace"]
    assert ace.weights(setting=1, run=3).shape == (4, 3, 201) and ace.steps.tolist() == [
        0,
        250,
        500,
        600,
    ]
    with pytest.raises(UserError, match="snakemake evaluate"):
        ace.returns("episodic")
    snakemake("evaluate", *arguments)
    assert pipeline.load("results/study")["ace"].returns("episodic").shape == (2, 4, 4, 3)
    assert not Path("results/study/report").exists()
    snakemake(*arguments)
    summary = pd.read_csv("results/study/report/summary.csv")
    assert summary[["learner", "objective", "runs", "diverged"]].values.tolist() == [
        ["ace", "episodic", 2, 0]
    ]
    assert [path.name for path in Path("results").glob("*/")] == ["study"]
    assert "Nothing to be done" in snakemake(*arguments)

    shutil.rmtree("results/study/report")
    snakemake("aggregate", *arguments)
    assert Path("results/study/report/index.html").exists()


def test_one_core_and_two_write_the_same_files():
    learners = {"ace": ACE | {"alpha_actor": {"powers_of_two": [-19, 0]}}}
    write_config(small(learners=learners, evaluation={"objectives": ["episodic", "excursions"]}))
    for cores in (1, 2):
        arguments = "--configfile", "grid.yaml", "--config", f"results=on{cores}"
        studies.finished(studies.command("evaluate", "--cores", cores, *arguments))
    one, two = (
        {p.relative_to(top): p.read_bytes() for p in Path(top).rglob("*.npy")}
        for top in ("on1", "on2")
    )
    assert len(one) == 20 and one == two


@pytest.mark.parametrize("cores", [None, 1, 2, 8, 64])
def test_jobs_are_hundreds_at_most_and_keep_to_their_cores_and_memory(cores, monkeypatch):
    monkeypatch.setattr(processor, "WIDEST", 16)  # wider lanes need fewer jobs
    sweep = {"powers_of_two": [-29, 0]}
    learners = {
        "ace": ACE
        | {"alpha_actor": sweep, "alpha_critic": sweep, "lambda": [n / 100 for n in range(100)]}
    }
    schedule = Plan(
        write_config(small(learners=learners, runs=100, steps=100_000, checkpoint_every=5000)),
        cores,
    ).schedule
    jobs = schedule.needed(schedule.goals["aggregate"])
    assert 100 < len(jobs) < 500 and max(job.seconds for job in jobs) < 150
    assert all(job.threads <= (cores or 1) and (job.memory <= 1e9 or not job.tasks) for job in jobs)
    assert studies.cells_computed(jobs, "learn") == 9_000_000


def test_a_mistake_stops_snakemake_before_any_work():
    output = snakemake(
        "--configfile", write_config(small(learners={"a": ACE | {"gamma": 2}})), status=1
    )
    assert re.search(r"grid.yaml, line \d+, experiments.study.learners.a.gamma: found 2", output)
    assert not Path("results").exists()


def test_a_script_called_pipeline_is_noticed():
    offtrace("init", ".")
    Path("pipeline.py").write_text("raise RuntimeError('this was run')")
    assert "pipeline.py hides its package" in snakemake(status=1)


def test_init_overwrites_nothing():
    Path("config").mkdir()
    Path("config/grid.yaml").write_text("mine")
    assert "exists already" in offtrace("init", ".", status=1)
    assert Path("config/grid.yaml").read_text() == "mine" and not Path("Snakefile").exists()


def test_list_shows_components_with_their_parameters():
    write_config({}, plugins=[str(studies.ROOT / "examples/retrace.py")])
    output = offtrace("list", "--configfile", "grid.yaml")
    assert re.search(r"retrace: TD.*\n +alpha_critic +number >= 0; required", output)
    assert "puddle_world" in output and "alternative_life" in output


def test_plan_counts_the_cells_left_and_changes_nothing():
    studies.run(small(runs=1))
    before = shard_stamps()
    output = offtrace("plan", write_config(small()))
    assert re.search(r"ace +2 +6 +6\n", output) and "3 runs left to generate" in output
    assert "CPU time" in output and shard_stamps() == before


def test_planned_disk_is_what_gets_written():
    section = small(runs=6, steps=20_000, checkpoint_every=500)
    jobs = execute(write_config(section))
    written = sum(path.stat().st_size for path in Path("results/study").rglob("run*.npy"))
    assert sum(task.bytes for job in jobs for task in job.tasks) == pytest.approx(written, rel=0.02)


def test_clean_alone_deletes_and_only_what_is_superseded():
    studies.run(small(), name="unrelated")
    studies.run(small(steps=500, learners={"old": ACE}))
    before = shard_stamps()
    studies.run(small(), results="fresh")
    studies.run(small())
    Path("results/study/experience/notes.txt").write_text("mine")
    offtrace("clean", "-n", "grid.yaml")
    assert before.keys() <= shard_stamps().keys()
    offtrace("clean", "grid.yaml")
    left, fresh = (
        {p.relative_to(top) for p in Path(top).rglob("*.npy")}
        for top in ("results/study", "fresh/study")
    )
    assert left == fresh and Path("results/study/experience/notes.txt").exists()
    assert execute("grid.yaml") == [] == execute(write_config(small(), "unrelated"))


def test_clean_spares_the_finished_part_of_an_interrupted_run():
    studies.run(small(runs=2))
    manifest = Path("results/study/manifest.json").read_bytes()
    studies.run(small())
    Path("results/study/manifest.json").write_bytes(manifest)
    offtrace("clean", "grid.yaml")
    assert [job.rule for job in execute("grid.yaml")] == ["publish"]


def test_keeping_the_best_keeps_all_returns_and_learns_other_weights_again():
    learners = {
        "ace": ACE | {"alpha_actor": {"powers_of_two": [-19, 0]}, "alpha_critic": [0.1, 900]}
    }
    section = small(learners=learners, experience="energy_pumping")
    everything, best = (
        studies.run(section, results="all"),
        studies.run(section | {"keep_policies": "best"}),
    )
    stored = np.concatenate(
        [np.load(path) for path in Path("results/study/policies/ace").iterdir()]
    )
    assert len(stored) == 4 and set(stored["alpha_actor"]) == set(best.summary()["alpha_actor"])
    assert (best["ace"].diverged_at > 0).any()
    studies.assert_same_results(best, everything)


@pytest.mark.slow
def test_a_fresh_install_runs_the_default_study(monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "a venv"], check=True)
    scripts = Path("a venv/bin").absolute()
    subprocess.run([scripts / "pip", "install", "-q", studies.ROOT], check=True)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([scripts / "offtrace", "init", "my study"], check=True)
    subprocess.run([scripts / "snakemake", "--cores", "2"], cwd="my study", check=True)
    summary = pipeline.load("my study/results/mountain_car").summary()
    assert len(summary) == 6 and summary["mean"].max() > -200


def test_a_wheel_runs_outside_the_checkout():
    install = ["install", "--quiet", "--no-deps", "--target", "site", studies.ROOT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    site = Path("site").absolute()
    offtrace("init", "my study", root=site)
    config = Path(write_config(small())).absolute()
    with contextlib.chdir("my study"):
        snakemake("--configfile", config, root=site)
    assert Path("my study/results/study/report/index.html").exists()
    assert list(site.glob("pipeline/shipped/config/*.yaml"))
    imported = [sys.executable, "-P", "-c", "import pipeline; print(pipeline.__file__)"]
    assert str(site) in subprocess.check_output(imported, env={"PYTHONPATH": site}, text=True)
