"""Stage two: checkpoints of every setting's weights, or the scores of a learner that has none."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pipeline.experiments.settings import Variant
from pipeline.grid.jobs import Job
from pipeline.grid.survey import Cells
from pipeline.learners.base import Learned
from pipeline.results.scoring import batches
from pipeline.stages.evaluate import store_scores
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store.layout import FOLDER, REMARKS, SERIES, STATISTICS, TRAINING_CURVES, cell_records


def run(context: Context, job: Job) -> None:
    context.each("learn", store_policies, list(map(context.batch, job.tasks)))


def store_policies(context: Context, batch: Batch) -> None:
    experiment, variant = context.experiment, batch.variant
    cells = context.cells(batch)
    unlearned = {run: context.survey.unlearned(batch.label, own) for run, own in cells.items()}
    if not (cells := {run: own for run, own in cells.items() if unlearned[run].any()}):
        return
    wanted = np.any(list(unlearned.values()), axis=0)
    values = batch.values[wanted]
    for run, own in itertools.groupby(context.train(batch, cells, wanted), lambda b: b.run):
        blocks: Iterable[Learned] = own
        texts = {}
        if not variant.learner.stores_weights:
            blocks = list(blocks)
            _store_curves(context, batch, run, cells[run], wanted, blocks)
            if not cells[run].policies.missing.any():
                continue
            texts[REMARKS] = [block.remarks for block in blocks for _ in block.diverged_at]
        if variant.learner.own_process:
            folders = (experiment.folder(variant, row, run) for row in values)
            texts[FOLDER] = [os.path.relpath(one, context.layout.results) for one in folders]
        rows = policy_rows(variant, values, experiment.checkpoints, blocks, texts)
        folder, key = context.layout.policies(batch.label), experiment.policy_key(variant, run)
        context.write(folder, run, key, values, len(values), rows)


def _store_curves(
    context: Context,
    batch: Batch,
    run: int,
    cells: Cells,
    wanted: np.ndarray,
    blocks: list[Learned],
) -> None:
    """Store scores in full even in a race, since they cannot be had again without learning."""
    missing = {name: found.missing & wanted for name, found in cells.returns.items()}
    policies = batches(blocks, np.flatnonzero(wanted))
    store_scores(context, batch._replace(light=False), run, missing, policies)


def policy_rows(
    variant: Variant, values: np.ndarray, steps: np.ndarray, blocks: Iterable[Learned],
    texts: Mapping[str, list[str]] = {},
) -> Iterator[np.ndarray]:  # fmt: skip
    """One run's blocks as rows of a shard. They stream through, unless series must be padded.

    `texts` are further fields, with an entry for each setting.
    """
    blocks = iter(blocks)
    held = [next(blocks)]
    if held[0].series:
        held += blocks
    lengths = {name: max(block.series[name].shape[1] for block in held) for name in held[0].series}
    fields = {SERIES + name: ("<f8", (length,)) for name, length in lengths.items()}
    first = 0
    for block in itertools.chain(held, blocks):
        own = slice(first, first := first + len(block.diverged_at))
        arrays = {"weights": block.weights} if variant.learner.stores_weights else {}
        arrays |= {name: block.curves[name] for name in TRAINING_CURVES if name in block.curves}
        arrays |= {} if block.statistics is None else {STATISTICS: block.statistics}
        arrays |= {name: np.array(entries)[own] for name, entries in texts.items()}
        forms = {name: (array.dtype, array.shape[1:]) for name, array in arrays.items()}
        rows = cell_records(variant.columns(values[own]), block.run, steps, **forms, **fields)
        rows["diverged_at"] = block.diverged_at
        for name, array in arrays.items():
            rows[name] = array
        for name, series in block.series.items():
            rows[SERIES + name] = np.nan
            rows[SERIES + name][:, : series.shape[1]] = series
        yield rows
