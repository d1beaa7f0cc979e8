"""Stage two: checkpoints of every setting's weights."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.grid.jobs import Job
from pipeline.grid.settings import Variant
from pipeline.learners.base import Learned
from pipeline.stages.context import Batch, Context
from pipeline.store.layout import SERIES, cell_records


def run(context: Context, job: Job) -> None:
    context.each("learn", store_policies, list(map(context.batch, job.tasks)))


def store_policies(context: Context, batch: Batch) -> None:
    experiment, variant = context.experiment, batch.variant
    missing = {run: cells.policies.missing for run, cells in context.cells(batch).items()}
    runs = [run for run in batch.runs if missing[run].any()]
    values = batch.values[np.any(list(missing.values()), axis=0)]
    if runs:
        training = experiment.training(variant, values, runs, context.experience)
        for run, blocks in itertools.groupby(variant.learner.train(training), lambda b: b.run):
            rows = policy_rows(variant, values, experiment.checkpoints, blocks)
            folder, key = context.layout.policies(batch.label), experiment.policy_key(variant, run)
            context.write(folder, run, key, values, len(values), rows)


def policy_rows(
    variant: Variant, values: np.ndarray, steps: np.ndarray, blocks: Iterable[Learned]
) -> Iterator[np.ndarray]:
    """One run's blocks as rows of a shard. They stream through, unless series must be padded."""
    blocks = iter(blocks)
    held = [next(blocks)]
    if held[0].series:
        held += blocks
    lengths = {name: max(block.series[name].shape[1] for block in held) for name in held[0].series}
    fields = {SERIES + name: ("<f8", (length,)) for name, length in lengths.items()}
    first = 0
    for block in itertools.chain(held, blocks):
        columns = variant.columns(values[first : first + len(block.weights)])
        weights = (block.weights.dtype, block.weights.shape[1:])
        rows = cell_records(columns, block.run, steps, weights=weights, **fields)
        rows["weights"], rows["diverged_at"] = block.weights, block.diverged_at
        for name, series in block.series.items():
            rows[SERIES + name] = np.nan
            rows[SERIES + name][:, : series.shape[1]] = series
        first += len(rows)
        yield rows
