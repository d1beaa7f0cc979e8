import contextlib
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

import pipeline
from pipeline.errors import UserError
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.plan import Plan
from pipeline.grid.work import Task
from pipeline.stages.context import Context
from pipeline.store.lock import lock
from tests import studies
from tests.studies import ACE, cells_computed, execute, shard_stamps, small, snakemake, write_config

BUSY = small(
    runs=12,
    steps=60_000,
    checkpoint_every=10_000,
    evaluation={"episodes": 40},
    learners={"ace": ACE | {"alpha_actor": {"powers_of_two": [-15, 0]}, "lambda": [0, 0.5, 0.9]}},
)


def stop_and_resume(moments, seed):
    """Interrupts or kills snakemake, alone or with its jobs, and looks at the results in between."""
    rng, arguments = random.Random(seed), ("--configfile", write_config(BUSY, path="busy.yaml"))
    undisturbed, finished, stopped = studies.run(BUSY, results="calm"), {}, 0
    while stopped < moments:
        process = studies.command("--cores", 2, *arguments, start_new_session=True)
        deadline = time.monotonic() + rng.uniform(0.5, 5)
        while time.monotonic() < deadline and process.poll() is None:
            time.sleep(0.02)
        if process.poll() is None:
            send, sent = rng.choice(
                [(os.killpg, "SIGKILL"), (os.kill, "SIGKILL"), (os.killpg, "SIGINT")]
            )
            with contextlib.suppress(ProcessLookupError):
                send(process.pid, getattr(signal, sent))
            stopped += 1
        process.wait(timeout=120)
        assert set(finished.values()) <= set(shard_stamps().values())
        finished = shard_stamps()
        if stopped == moments or process.returncode == 0:
            snakemake(*arguments)
            studies.assert_same_results(pipeline.load("results/study"), undisturbed)
            assert Path("results/study/report/summary.csv").exists()
            assert set(finished.values()) <= set(shard_stamps().values())
            assert len(shard_stamps()) == len(shard_stamps("calm"))
            shutil.rmtree("results")
            finished = {}


def test_a_few_kills_lose_nothing():
    stop_and_resume(4, seed=0)


@pytest.mark.slow
def test_twenty_kills_lose_nothing():
    stop_and_resume(20, seed=1)


def test_a_job_finishes_though_nobody_reads_its_progress():
    Plan(write_config(small())).freeze(Path("plan"))
    process = studies.command("plan", "generate-0", 1, module="pipeline.stages")
    process.stdout.close()
    assert process.wait(timeout=600) == 0 and len(shard_stamps()) == 4


def test_a_second_run_is_refused():
    with lock(Path("results")):
        output = snakemake("--configfile", write_config(small()), status=1)
        assert "another run" in studies.offtrace("clean", "grid.yaml", status=1)
    assert "another run is writing to results" in output and not shard_stamps()


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def zero_a_block(path):
    status = path.stat()
    with open(path, "r+b") as file:
        file.seek(status.st_size // 2)
        file.write(bytes(status.st_size // 3))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("damage", [cut_short, zero_a_block, Path.unlink])
@pytest.mark.parametrize(
    "pattern",
    ["experience/*", "policies/ace/*", "evaluations/ace/*", "performance/*", "tables/*cells*"],
)
def test_a_damaged_file_is_named_never_read_and_computed_again(pattern, damage):
    intact = studies.run(small(), results="intact")
    studies.run(small())
    assert execute("grid.yaml") == []
    victim = sorted(Path("results/study").glob(pattern))[0]
    damage(victim)
    study = pipeline.load("results/study")
    if not pattern.startswith("evaluations") and (victim.exists() or "performance" not in pattern):
        name = "ace-performance" if "performance" in pattern else victim.name
        with pytest.raises(UserError, match=f"{name}.* is (damaged|missing)"):
            study.experience(0), study["ace"].weights(0, 0), study["ace"].returns("episodic")
    if victim.exists() and victim.name.startswith("run"):
        assert Plan("grid.yaml").damaged == {victim}
    assert cells_computed(execute("grid.yaml"), "learn") == 2 * pattern.startswith("policies")
    studies.assert_same_results(pipeline.load("results/study"), intact)
    assert victim.read_bytes() == Path("intact", *victim.parts[1:]).read_bytes()


def test_a_study_too_large_for_the_disk_is_refused_before_any_work():
    sweep = {"powers_of_two": [-60, 0]}
    learners = {"ace": ACE | {"alpha_actor": sweep, "alpha_critic": sweep}}
    features = studies.TILES | {"tiles": [100, 100]}
    section = small(learners=learners, features=features, runs=200, checkpoint_every=10)
    output = snakemake("--configfile", write_config(section), status=1)
    assert "not enough disk space" in output and not shard_stamps()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_running_out_of_room_is_a_clear_error_that_keeps_finished_work():
    intact = studies.run(small(steps=100, checkpoint_every=1), results="intact")
    write_config(small(steps=100, checkpoint_every=1))

    process = studies.command("--cores", 2, "--configfile", "grid.yaml")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (500_000, 500_000))
    assert "the disk is full" in studies.finished(process, status=1)
    assert len(shard_stamps()) == 4 and not list(Path("results").rglob("*.partial"))
    execute("grid.yaml")
    studies.assert_same_results(pipeline.load("results/study"), intact)


def test_a_notebook_keeps_reading_while_the_study_changes():
    opened, before = studies.run(small()), studies.run(small(), results="before")
    after = studies.run(small(runs=6, steps=500), results="after")
    process = studies.command(
        "evaluate", "--cores", 2, "--configfile", write_config(small(runs=6, steps=500))
    )
    while process.poll() is None:
        latest = pipeline.load("results/study")
        expected = (before if latest.runs == 4 else after)["ace"].returns("episodic")
        np.testing.assert_array_equal(latest["ace"].returns("episodic"), expected)
        time.sleep(0.01)
    studies.finished(process)
    studies.assert_same_results(opened, before)
    studies.assert_same_results(pipeline.load("results/study"), after)


def test_a_failure_lets_the_other_threads_finish_their_files_and_starts_no_more():
    Plan(write_config(small())).freeze(Path("plan"))
    context, together, finished = Context(FrozenPlan(Path("plan")), "study", 2), Barrier(2), []

    def perform(_, task):
        together.wait(timeout=60)
        if task.run == 0:
            raise UserError("the first failure")
        time.sleep(0.3)
        finished.append(task.run)

    with pytest.raises(UserError, match="the first failure"):
        context.each("work", perform, [Task(run, 1.0, 0) for run in range(6)])
    assert finished == [1]
