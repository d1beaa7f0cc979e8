"""Trains agents: each cell in a worker process, so that one which fails costs no other."""

import contextlib
import functools
import queue
import traceback
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pipeline.core import tracebacks
from pipeline.core.workers import Crash, Worker
from pipeline.errors import UserError
from pipeline.grid.costs import Costs
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.results.wording import counted
from pipeline.stages import race
from pipeline.stages.learn import store_policies
from pipeline.stages.runtime.context import Batch, Context
from pipeline.stages.runtime.job import explain
from pipeline.stages.runtime.progress import say

Perform = Callable[[Context, Batch], None]


def run(context: Context, job: Job) -> None:
    """A job's agents all ask for the same resources. A race has a job to itself."""
    experiment, label = context.experiment, job.tasks[0].label
    wants = Costs(experiment, experiment.grids[label].variants[0]).profile.resources
    count = 1 if wants.get("gpu") else max(context.threads // wants.get("threads", 1), 1)
    with contextlib.closing(_Pool(context, count)) as pool:
        if experiment.races(label):
            race.run(context, job, pool.each)
        else:
            pool.each("train", store_policies, list(map(context.batch, job.tasks)))


class _Pool:
    """Workers that last for a whole job, so that each imports the agent's library only once."""

    def __init__(self, context: Context, count: int) -> None:
        self.context, self.count = context, count
        self.idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for _ in range(count):
            self.idle.put(Worker())
        self.failures: list[str] = []

    def each(self, title: str, perform: Perform, batches: list[Batch]) -> None:
        """Each batch is one cell. All of them are tried before a failure is raised."""
        self.context.each(title, functools.partial(self._send, perform), batches, self.count)
        if self.failures:
            raise UserError(
                f"{self.context.experiment.name}: {len(self.failures):,} of "
                f"{counted(len(batches), 'cell')} failed, and nothing is stored for a failed cell. "
                "Finished cells are kept; the next snakemake tries the rest again"
            )

    def _send(self, perform: Perform, context: Context, batch: Batch) -> None:
        variant = context.experiment.grids[batch.label].variants.index(batch.variant)
        place = context.plan.path.parent, context.experiment.name, batch.label, variant
        worker = self.idle.get()
        try:
            outcome = worker.call(_perform, perform, *place, batch.values, batch.runs, batch.light)
        except Crash as crash:
            outcome = str(crash)
        finally:
            self.idle.put(worker)
        if isinstance(outcome, str):
            cell = f"run {batch.runs[0]} of {batch.variant.recipe.describe(batch.values[0])}"
            told = "with the same error as above" if outcome in self.failures else outcome
            say(f"offtrace: {context.experiment.name}, {batch.label}: {cell} failed: {told}")
            self.failures.append(outcome)
        else:
            for path in outcome:
                context.survey.shards.add(path)
            context.used.update(outcome)

    def close(self) -> None:
        while not self.idle.empty():
            self.idle.get().close()


@functools.cache
def _context(folder: Path, experiment: str) -> Context:
    return Context(FrozenPlan(folder), experiment, 1)


def _perform(
    perform: Perform, folder: Path, experiment: str, label: str, number: int, values: np.ndarray,
    runs: range, light: bool,
) -> set[Path] | str:  # fmt: skip
    """In a worker. Returns the cell's shards, or else what went wrong."""
    try:
        context = _context(folder, experiment)
        context.used.clear()
        variant = context.experiment.grids[label].variants[number]
        perform(context, Batch(label, variant, values, runs, 0.0, light))
    except (Exception, SystemExit) as error:
        known = tracebacks.blame(error) or (isinstance(error, Exception) and explain(error))
        return str(known or traceback.format_exc())
    return context.used
