"""policies/<learner>.npy: a learner's checkpoints, as one array (settings, runs)."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.environments.base import statistics_size
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.work import Task
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store import dense, files
from pipeline.store.layout import STATISTICS, optional, record_dtype
from pipeline.store.learner_reader import LearnerStore
from pipeline.store.reader import Store


def run(context: Context, job: Job) -> None:
    experiment, layout, label = context.experiment, context.layout, job.tasks[0].label
    grid, steps, path = experiment.grids[label], experiment.checkpoints, layout.all_policies(label)
    families = [variant.family(experiment.source.environment) for variant in grid.variants]
    shape = np.max([family.shape for family in families], axis=0).tolist()
    columns = grid.columns() | {"setting": np.arange(grid.count)}
    size = statistics_size(experiment.source.environment)
    dtype = record_dtype(
        columns, run=("<i8", ()), ran=("?", ()), diverged_at=("<i8", ()), steps=("<i8", steps.shape),
        weights=(f"<f{max(family.itemsize for family in families)}", (len(steps), *shape)),
        **{STATISTICS: ("<f8", (len(steps), size))} if size else {},
    )  # fmt: skip
    ran, most = LearnerStore(Store(layout.root), label).ran, max(BUFFER_BYTES // dtype.itemsize, 1)
    verify = functools.cache(files.verify)
    tasks = [
        Task(run, 1, 0, label=label, variant=number, start=first, stop=first + most)
        for run in range(experiment.runs)
        for number, variant in enumerate(grid.variants)
        for first in range(0, variant.count, most)
    ]

    def cells(batch: Batch, wanted: np.ndarray) -> Iterator[tuple[Any, np.ndarray, int, Any]]:
        """Each cell's number in the batch, weights, divergence and statistics.

        Dropped ones are learned again.
        """
        found = context.cells(batch)
        (stored,) = (one.policies for one in found.values())
        for shard, numbers, rows in stored.groups():
            verify(shard)
            held = np.load(shard, "r")  # not kept open, so that what has been read leaves memory
            for number, row in zip(numbers, rows, strict=True):
                if wanted[number]:
                    yield (
                        number,
                        held["weights"][row],
                        held["diverged_at"][row],
                        optional(held[row], STATISTICS),
                    )
        if (dropped := wanted & stored.missing).any():
            left = iter(np.flatnonzero(dropped))
            for block in context.train(batch, found, dropped):
                for lane, weights in enumerate(block.weights):
                    statistics = None if block.statistics is None else block.statistics[lane]
                    yield next(left), weights, block.diverged_at[lane], statistics

    inputs = context.survey.inputs(path)
    with dense.writing(layout, path, dtype, ran.shape, inputs) as write:

        def copy(context: Context, task: Task) -> None:
            settings, run = grid.positions[task.variant][task.start : task.stop], task.run
            rows = np.zeros(len(settings), dtype)
            for name, column in columns.items():
                rows[name] = column[settings]
            rows["run"], rows["ran"], rows["steps"] = run, ran[settings, run], steps
            rows["diverged_at"], rows["weights"] = -1, np.nan
            if size:
                rows[STATISTICS] = np.nan
            for number, weights, diverged_at, statistics in cells(context.batch(task), rows["ran"]):
                rows["weights"][number][tuple(map(slice, weights.shape))] = weights
                rows["diverged_at"][number] = diverged_at
                if size:
                    rows[STATISTICS][number] = statistics
            write(rows[:, None], settings.tolist(), run)

        context.each(f"policies/{path.name}", copy, tasks)
