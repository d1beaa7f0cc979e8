"""Stage three: every checkpoint's returns under each objective."""

import math
from collections.abc import Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.survey import Cells
from pipeline.results.scoring import Policies, Scorecard, batches
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store.layout import ONLINE_REWARD, STATISTICS, optional


def run(context: Context, job: Job) -> None:
    context.each("evaluate", store_returns, list(map(context.batch, job.tasks)))


def store_returns(context: Context, batch: Batch) -> None:
    experiment, variant = context.experiment, batch.variant
    depth, folder = (
        experiment.light if batch.light else experiment.full,
        context.layout.evaluations(batch.label),
    )
    for run, cells in context.cells(batch).items():
        if not cells.unevaluated.any():
            continue
        objectives = experiment.objectives_for(variant, run, context.experience)
        cards = {
            name: Scorecard(
                experiment, variant, batch.values, found.missing, objectives[name], depth
            )
            for name, found in cells.returns.items()
            if found.missing.any()
        }
        for policies in _policies(context, batch, run, cells):
            for card in cards.values():
                card.score(policies)
                card.note_checksums(policies)
        for name, card in cards.items():
            if (
                card.objective.identity(experiment.source, run)
                != experiment.inputs["objectives"][name][run]
            ):
                raise UserError(
                    f"a file that {name} reads changed during this run; run snakemake again"
                )
            key, values = (
                experiment.returns_key(variant, run, name, depth),
                batch.values[card.wanted],
            )
            context.write(folder, run, key, values, len(values), [card.rows])


def _policies(context: Context, batch: Batch, run: int, cells: Cells) -> Iterator[Policies]:
    """A bounded number at a time. Weights that are not on disk are learned, and then dropped."""
    wanted = cells.unevaluated
    for path, settings, rows in cells.policies.groups():
        settings, rows = settings[wanted[settings]], rows[wanted[settings]]
        if len(settings):
            shard = context.open(path)
            recorded = optional(shard, ONLINE_REWARD), optional(shard, STATISTICS)
            most = max(BUFFER_BYTES // (8 * math.prod(shard["weights"].shape[2:])), 1)
            for first in range(0, len(settings), most):
                part = slice(first, first + most)
                yield Policies(
                    settings[part], shard["weights"], shard["diverged_at"], rows[part], *recorded
                )

    unlearned = wanted & cells.policies.missing
    if unlearned.any():
        yield from batches(context.train(batch, {run: cells}, unlearned), np.flatnonzero(unlearned))
