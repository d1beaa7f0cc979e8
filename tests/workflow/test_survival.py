import itertools
import os
import random
import resource
import shutil
import signal
import time
from argparse import Namespace
from pathlib import Path
from threading import Barrier, Timer

import numpy as np
import pytest

import pipeline
from pipeline.cli import clean
from pipeline.errors import UserError
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.plan import Plan
from pipeline.grid.work import Task
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.job import run_job
from pipeline.store import lock as locks
from tests import studies
from tests.studies import ACE, cells_computed, execute, shard_stamps, small, snakemake, write_config

BUSY = small(
    runs=12,
    steps=60_000,
    checkpoint_every=10_000,
    evaluation={"episodes": 40},
    learners={"ace": ACE | {"alpha_actor": {"powers_of_two": [-15, 0]}, "lambda": [0, 0.5, 0.9]}},
)


FOREIGN = [
    "notes.txt", ".lock", ".index.lock", ".draft.partial", "app/manifest.json", "study/.lock",
    f"study/.{'0' * 32}.partial", "study/index.html", "study/experience.npy",
    "study/report/chapter.tex", "study/report/summary copy.csv", "study/report/old/index.html",
    "study/performance/x.npy", "study/policies/notes.txt", "study/policies/ace/.x.partial",
    f"study/policies/ace/run000-{'0' * 16}-{'0' * 16}-{'0' * 16}.npy",
    f"study/tables/ace-cells-{'0' * 16}.npy", "study/superseded/mine.damaged",
    "study/superseded/report/summary.csv", "study/superseded/performance/ace.npy",
]  # fmt: skip


def strew():
    for name in FOREIGN:
        Path("results", name).parent.mkdir(parents=True, exist_ok=True)
        Path("results", name).write_text(name)
    Path("results/study/evaluations/empty").mkdir(parents=True)


def assert_strewn():
    assert [Path("results", name).read_text() for name in FOREIGN] == FOREIGN
    assert Path("results/study/evaluations/empty").is_dir()


def shards():
    return {path for path in shard_stamps().values() if path.stat().st_size > 200}


def stop_and_resume(moments, seed):
    """Interrupts or kills snakemake, alone or with its jobs, always after it has written shards."""
    rng, arguments = random.Random(seed), ("--configfile", write_config(BUSY, path="busy.yaml"))
    undisturbed, total = studies.run(BUSY, results="calm"), len(shard_stamps("calm"))
    ways = itertools.cycle([(os.kill, "SIGKILL"), (os.killpg, "SIGINT"), (os.killpg, "SIGKILL")])
    strew()
    for left in reversed(range(moments)):
        finished = shards()
        process = studies.command("--cores", 2, *arguments, start_new_session=True)
        wanted = min(len(finished) + rng.randint(1, total // 3), total)
        while len(shards()) < wanted and process.poll() is None:
            time.sleep(0.01)
        send, sent = next(ways)
        send(process.pid, getattr(signal, sent))
        output = process.communicate(timeout=120)[0]  # which also waits for its jobs
        assert process.returncode and "CalledProcessError" not in output, output
        assert finished < shards()
        assert_strewn()
        if not left or len(shards()) == total:
            finished = shard_stamps()
            snakemake(*arguments)
            studies.assert_same_results(pipeline.load("results/study"), undisturbed)
            assert Path("results/study/report/summary.csv").exists()
            assert finished.items() <= shard_stamps().items() and len(shards()) == total
            assert not list(Path("results").rglob(".offtrace*.partial"))
            execute(write_config(small(learners={"new": ACE}), path="busy.yaml"))
            studies.offtrace("clean", "--yes", "busy.yaml")
            assert len(shards()) == 12
            assert_strewn()
            write_config(BUSY, path="busy.yaml")
            shutil.rmtree("results")
            strew()


def test_kills_edits_and_clean_lose_no_shard_and_no_file_of_the_users():
    stop_and_resume(4, seed=0)


@pytest.mark.slow
def test_twenty_kills_lose_nothing():
    stop_and_resume(20, seed=1)


def test_a_job_finishes_though_nobody_reads_its_progress():
    Plan(write_config(small())).freeze(Path("plan"))
    process = studies.command("plan", "generate-0", 1, module="pipeline.stages")
    process.stdout.close()
    assert process.wait(timeout=600) == 0 and len(shard_stamps()) == 4


def test_jobs_end_with_a_killed_run():
    endless = small(runs=1, steps=10**6, evaluation={"episodes": 10**4, "max_steps": 10**5})
    process = studies.command("--cores", 1, "--configfile", write_config(endless))
    assert any("evaluate, runs" in line for line in process.stdout)
    process.kill()
    process.communicate(timeout=60)  # which waits for all that share its output
    assert "Deleted 0 files" in studies.offtrace("clean", "grid.yaml")


def test_nothing_is_cleaned_or_started_while_a_job_of_an_earlier_run_writes(monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_SECONDS", 0.1)
    config = write_config(small())
    with locks.as_job(Path("results")):
        for attempt in (lambda: execute(config), lambda: clean.main(Namespace(config=config))):
            with pytest.raises(UserError, match="a job of an earlier run is still writing"):
                attempt()


def test_on_a_cluster_a_job_waits_for_shards_that_are_slow_to_appear():
    Plan(write_config(small()), cores=None).freeze(Path("plan"), latency_seconds=60)
    run_job(Path("plan"), "generate-0", 1)
    hidden = Path("results/study/experience").rename("hidden")
    Timer(0.5, hidden.rename, ["results/study/experience"]).start()
    run_job(Path("plan"), "learn-1", 1)
    assert len(shard_stamps(kinds=["policies"])) == 4


def test_a_second_run_is_refused():
    with locks.lock(Path("results")):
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
