"""Stage two: checkpoints of every setting's weights."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.config.variants import Variant
from pipeline.grid.jobs import Job
from pipeline.learners.base import Learned
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store.layout import ONLINE_REWARD, SERIES, STATISTICS, cell_records


def run(context: Context, job: Job) -> None:
    context.each("learn", store_policies, list(map(context.batch, job.tasks)))


def store_policies(context: Context, batch: Batch) -> None:
    experiment, variant = context.experiment, batch.variant
    cells = {run: own for run, own in context.cells(batch).items() if own.policies.missing.any()}
    if cells:
        wanted = np.any([own.policies.missing for own in cells.values()], axis=0)
        values = batch.values[wanted]
        for run, blocks in itertools.groupby(context.train(batch, cells, wanted), lambda b: b.run):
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
        recorded = {ONLINE_REWARD: block.online_reward, STATISTICS: block.statistics}
        present = {name: array for name, array in recorded.items() if array is not None}
        forms = {name: ("<f8", array.shape[1:]) for name, array in present.items()}
        rows = cell_records(columns, block.run, steps, weights=weights, **fields, **forms)
        rows["weights"], rows["diverged_at"] = block.weights, block.diverged_at
        for name, array in present.items():
            rows[name] = array
        for name, series in block.series.items():
            rows[SERIES + name] = np.nan
            rows[SERIES + name][:, : series.shape[1]] = series
        first += len(rows)
        yield rows
