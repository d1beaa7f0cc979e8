"""One job of a frozen plan."""

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.core import tracebacks
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.kernels.compiled import WATCHERS
from pipeline.stages.runtime import markers, relay
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.progress import Activity, compiling, say
from pipeline.store import lock
from pipeline.store.layout import Layout

MODULES = {
    "export_experience": "generate.export",
    "export_policies": "learn.export",
    "keep": "aggregate.keep",
    "publish": "aggregate.publish",
    "aggregate": "aggregate.report",
    "full_report": "aggregate.report",
}
"""Where a kind of job has its `run`, unless in the stage of its name. A job imports no other."""

WATCHERS.append(compiling)


def run_job(folder: Path, name: str, threads: int, early: bool = False) -> None:
    """Do a job, and then those that share its process. `early`: Snakemake has yet to start it."""
    plan = FrozenPlan(folder)
    with lock.as_job(plan.results):
        plan.check_current()
        for earlier in plan.jobs[name].after:
            markers.wait(plan.jobs[earlier].marker(folder, earlier), plan.latency_seconds)
        for each in (name, *relay.followers(folder, name)):
            job = plan.jobs[each]
            place = folder / relay.EARLY if early or each != name else folder
            with Activity(f"{job.experiment}: {job.rule}"):
                markers.write(job.marker(place, each), _perform(plan, job, threads))


def _perform(plan: FrozenPlan, job: Job, threads: int) -> Iterable[Path]:
    """Returns the files that later jobs will look for."""
    if job.experiment in plan.varied:
        importlib.import_module("pipeline.stages.aggregate.groups").run(plan, job)
        return [Layout(plan.results / job.experiment).conditions]
    context = Context(plan, job.experiment, threads)
    importlib.import_module(f"pipeline.stages.{MODULES.get(job.rule, job.rule)}").run(context, job)
    return context.used


@contextlib.contextmanager
def reporting_mistakes() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (message := tracebacks.explain(error)) is None:
            raise
        say(f"offtrace: {message}")
        raise SystemExit(1) from None
