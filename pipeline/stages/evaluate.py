"""Stage three: every checkpoint's returns under each objective."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.survey import Cells
from pipeline.results.scoring import Policies, Scorecard, batches
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store.layout import STATISTICS, TRAINING_CURVES, optional


def run(context: Context, job: Job) -> None:
    context.each("evaluate", store_returns, list(map(context.batch, job.tasks)))


def store_returns(context: Context, batch: Batch) -> None:
    for run, cells in context.cells(batch).items():
        if cells.unevaluated.any():
            missing = {name: found.missing for name, found in cells.returns.items()}
            store_scores(context, batch, run, missing, _policies(context, batch, run, cells))


def store_scores(
    context: Context, batch: Batch, run: int, missing: dict[str, np.ndarray],
    learned: Iterable[Policies],
) -> None:  # fmt: skip
    """Write one run's shard for each objective, with the batch's settings that are `missing` it."""
    experiment, variant = context.experiment, batch.variant
    fidelity = experiment.light if batch.light else experiment.full
    objectives = experiment.objectives_for(variant, run, context.experience)
    cards = {
        name: Scorecard(experiment, variant, batch.values, wanted, objectives[name], fidelity)
        for name, wanted in missing.items()
        if wanted.any()
    }
    for policies in learned:
        for card in cards.values():
            card.score(policies)
            card.note_checksums(policies)
    for name, card in cards.items():
        planned = experiment.inputs["objectives"][name][run]
        if card.objective.identity(experiment.source, run) != planned:
            raise UserError(
                f"a file that {name} reads changed during this run; run snakemake again"
            )
        key, values = (
            experiment.returns_key(variant, run, name, fidelity),
            batch.values[card.wanted],
        )
        folder = context.layout.evaluations(batch.label)
        context.write(folder, run, key, values, len(values), [card.rows])


def _policies(context: Context, batch: Batch, run: int, cells: Cells) -> Iterator[Policies]:
    """A bounded number at a time. Weights that are not on disk are learned, and then dropped."""
    wanted = cells.unevaluated
    for path, settings, rows in cells.policies.groups():
        settings, rows = settings[wanted[settings]], rows[wanted[settings]]
        if len(settings):
            shard = context.open(path)
            names = shard.dtype.names or ()
            weights = shard["weights"] if "weights" in names else np.empty((len(shard), 0, 0))
            curves = {name: shard[name] for name in TRAINING_CURVES if name in names}
            recorded = curves, optional(shard, STATISTICS)
            most = max(BUFFER_BYTES // (8 * math.prod(weights.shape[2:]) or 1), 1)
            for first in range(0, len(settings), most):
                part = slice(first, first + most)
                yield Policies(settings[part], weights, shard["diverged_at"], rows[part], *recorded)

    unlearned = wanted & cells.policies.missing
    if unlearned.any():
        yield from batches(context.train(batch, {run: cells}, unlearned), np.flatnonzero(unlearned))
