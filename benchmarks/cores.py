"""How far many cores can speed the default study up: its longest chain of dependent jobs.

The jobs are planned for 16 cores, and run one at a time. Each counts with all its threads' CPU time,
but for the report's drawing processes, of which the busiest counts.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks import commands
from benchmarks.measuring import Row
from pipeline.grid.plan import Plan

CORES = 16
JOB = """
import json, os, runpy
workers = [0]

def waitpid(*arguments):
    process, status, usage = os.wait4(*arguments)
    workers.append(usage.ru_utime + usage.ru_stime if process else 0)
    return process, status

os.waitpid = waitpid
runpy.run_module("pipeline.stages")
open("workers.json", "w").write(json.dumps(workers))
"""


def chain(name: str) -> Row:
    shutil.rmtree("results", ignore_errors=True)
    Path("results").mkdir()
    plan = Plan(str(commands.ROOT / "config/grid.yaml"), CORES)
    plan.begin(folder := plan.scratch / uuid.uuid4().hex)
    needed = plan.schedule.needed(plan.schedule.goals["aggregate"])
    ends: dict[str, float] = {}
    total = peak = 0.0
    for key, job in plan.schedule.jobs.items():
        if any(job is other for other in needed):
            cost = commands.run("-c", JOB, folder, key, job.threads)
            workers = json.loads(Path("workers.json").read_text())
            seconds = cost.cpu - sum(workers) + max(workers)
            ends[key] = seconds + max((ends[earlier] for earlier in job.after), default=0)
            total, peak = total + cost.cpu, max(peak, cost.megabytes)
    name = f"The default study's longest chain of jobs on {CORES} cores, {name}"
    return Row(name, "commands", 1 / max(ends.values()), 1 / total, "all its jobs", peak)


def measure() -> Iterator[Row]:
    os.environ["OFFTRACE_CACHE"] = str(Path("cache").absolute())
    yield chain("compiling included")
    yield chain("compiled")
