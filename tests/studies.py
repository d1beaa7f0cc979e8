"""Small studies for tests, run in this process or through the real commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.grid.plan import SCRATCH, Plan
from pipeline.stages.runtime.job import run_job

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
TILES = {"name": "tile_coding", "tiles": [4, 4], "tilings": 8}
ACE = {"name": "ace", "gamma": 0.95, "alpha_actor": [0.01, 0.1], "alpha_critic": 0.1}
ROOMS = {"predict": "doors", "features": "rooms_tiles"}
COLLISION = {
    "predict": {"policy": [1, 0], "gamma": 0.9},
    "features": {"name": "random_binary", "size": 6, "active": 3},
    "experience": {"name": "table", "rows": [[1, 0]] * 4 + [[0.5, 0.5]] * 4},
}


def small(**changes):
    """An experiment's section that takes a moment. A value of None removes its key."""
    section = {
        "environment": "mountain_car",
        "features": TILES,
        "runs": 4,
        "steps": 600,
        "checkpoint_every": 250,
        "evaluation": {"episodes": 3, "max_steps": 200},
        "learners": {"ace": ACE},
    }
    return {key: value for key, value in (section | changes).items() if value is not None}


def write_config(section, name="study", path="grid.yaml", **top):
    Path(path).write_text(json.dumps({"seed": 1, **top, "experiments": {name: section}}, indent=1))
    return str(path)


def execute(path, stage="evaluate", threads=1):
    """What `snakemake STAGE` does, without the processes. Returns the jobs that ran.

    A `Path` in the place of the stage asks for that file.
    """
    plan, folder, done = Plan(path), SCRATCH / "test", {}

    def perform(name):
        if name not in done:
            for earlier in plan.schedule.jobs[name].after:
                perform(earlier)
            run_job(folder, name, threads)
            done[name] = plan.schedule.jobs[name]

    plan.check_names()
    plan.begin(folder)
    for goal in (plan.schedule.goals | plan.schedule.makers)[stage]:
        perform(goal)
    return list(done.values())


def run(section, stage="evaluate", name="study", **top):
    """Run one experiment in the working directory, and open it."""
    execute(write_config(section, name, **top), stage)
    return pipeline.load(Path(top.get("results", "results"), name))


def command(*arguments, module="snakemake", root=ROOT, **options):
    """Start `snakemake` or `offtrace` (module "pipeline.cli") in the working directory."""
    if module == "snakemake" and not Path("Snakefile").exists():
        arguments = ("--snakefile", root / "Snakefile", *arguments)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments)],
        env=ENVIRONMENT | {"PYTHONPATH": str(root)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **{"stdin": subprocess.DEVNULL} | options,
    )


def finished(process, status=0):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def snakemake(*arguments, status=0, **options):
    return finished(command("--cores", 2, *arguments, **options), status)


def offtrace(*arguments, status=0, **options):
    return finished(command(*arguments, module="pipeline.cli", **options), status)


def assert_same_results(ours, theirs):
    """Bit for bit, through the reader."""
    assert list(ours) == list(theirs)
    for label in ours:
        one, other = ours[label], theirs[label]
        assert one.settings.tobytes() == other.settings.tobytes()
        np.testing.assert_array_equal(one.ran, other.ran)
        np.testing.assert_array_equal(one.diverged_at, other.diverged_at)
        for objective in ours.objectives:
            np.testing.assert_array_equal(one.returns(objective), other.returns(objective))
        for setting, number in np.argwhere(one.ran):
            weights = one.weights(setting, number)
            np.testing.assert_array_equal(weights, other.weights(setting, number))


def train(environment, learner, **keys):
    """`pipeline.run`, without the progress bar."""
    return pipeline.run(environment, learner, progress=False, **keys)


def write_log(rows, path):
    """Transitions as a CSV log, in the experience section that reads it."""
    columns = {}
    for name in rows.dtype.names:
        if rows[name].ndim == 1:
            columns[name] = rows[name]
        else:
            columns |= {f"{name}_{d}": column for d, column in enumerate(rows[name].T)}
    np.savetxt(
        path,
        np.transpose(list(columns.values())),
        "%.17g",
        ",",
        header=",".join(columns),
        comments="",
    )
    return {"name": "log", "files": [str(path)]}


def shard_stamps(results="results", kinds=("experience", "policies", "evaluations")):
    """Tells whether any shard was written again. A shard that was only linked keeps its stamp."""
    paths = (path for kind in kinds for path in Path(results).glob(f"*/{kind}/**/run*.npy"))
    return {(path.stat().st_ino, path.stat().st_mtime_ns): path for path in paths}


def cells_computed(jobs, rule):
    return sum(task.cells for job in jobs if job.rule == rule for task in job.tasks)


def slow_if(cases, is_slow):
    """Parameters for a test, of which some are left to `pytest -m slow`."""
    return [pytest.param(case, marks=[pytest.mark.slow] * is_slow(case)) for case in cases]
