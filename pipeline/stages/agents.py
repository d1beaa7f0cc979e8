"""Trains agents: each cell in a worker process, so that one which fails costs no other."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pipeline.core.workers import Failure, Pool
from pipeline.errors import UserError
from pipeline.grid.costs import Costs
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.results.wording import counted
from pipeline.stages import race
from pipeline.stages.learn import store_policies
from pipeline.stages.runtime.context import Batch, Context
from pipeline.stages.runtime.progress import say

Perform = Callable[[Context, Batch], None]


def run(context: Context, job: Job) -> None:
    """A job's agents all ask for the same resources. A race has a job to itself."""
    experiment, label = context.experiment, job.tasks[0].label
    wants = Costs(experiment, experiment.grids[label].variants[0]).profile.resources
    with contextlib.closing(Pool(context.threads, [wants])) as pool:
        each = functools.partial(_each, context, pool)
        if experiment.races(label):
            race.run(context, job, each)
        else:
            each("train", store_policies, list(map(context.batch, job.tasks)))


def _each(context: Context, pool: Pool, title: str, perform: Perform, batches: list[Batch]) -> None:
    """Each batch is one cell. All of them are tried before a failure is raised."""
    name, failures = context.experiment.name, list[Failure]()

    def send(context: Context, batch: Batch) -> None:
        variant = context.experiment.grids[batch.label].variants.index(batch.variant)
        place = context.plan.path.parent, name, batch.label, variant
        outcome = pool.attempt(_perform, perform, *place, batch.values, batch.runs, batch.light)
        if isinstance(outcome, Failure):
            cell = f"run {batch.runs[0]} of {batch.variant.recipe.describe(batch.values[0])}"
            told = "with the same error as above" if outcome in failures else outcome.reason
            say(f"offtrace: {name}, {batch.label}: {cell} failed: {told}")
            failures.append(outcome)
        else:
            for path in outcome:
                context.survey.shards.add(path)
            context.used.update(outcome)

    context.each(title, send, batches, pool.count)
    if failures:
        raise UserError(
            f"{name}: {len(failures):,} of {counted(len(batches), 'cell')} failed, and nothing is "
            "stored for a failed cell. Finished cells are kept; the next snakemake tries the rest "
            "again"
        )


@functools.cache
def _context(folder: Path, experiment: str) -> Context:
    return Context(FrozenPlan(folder), experiment, 1)


def _perform(
    perform: Perform, folder: Path, experiment: str, label: str, number: int, values: np.ndarray,
    runs: range, light: bool,
) -> set[Path]:  # fmt: skip
    """In a worker. Returns the cell's shards."""
    context = _context(folder, experiment)
    context.used.clear()
    variant = context.experiment.grids[label].variants[number]
    perform(context, Batch(label, variant, values, runs, 0.0, light))
    return context.used
