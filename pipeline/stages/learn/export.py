"""policies/<learner>.npy: a learner's checkpoints, as one array (settings, runs)."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.work import Task
from pipeline.stages.runtime.context import Batch, Context
from pipeline.store import dense, files
from pipeline.store.layout import record_dtype
from pipeline.store.learner_reader import LearnerStore
from pipeline.store.reader import Store


def run(context: Context, job: Job) -> None:
    experiment, layout, label = context.experiment, context.layout, job.tasks[0].label
    grid, steps, path = experiment.grids[label], experiment.checkpoints, layout.all_policies(label)
    families = [variant.family(experiment.source.environment) for variant in grid.variants]
    shape = np.max([family.shape for family in families], axis=0).tolist()
    columns = grid.columns() | {"setting": np.arange(grid.count)}
    dtype = record_dtype(
        columns, run=("<i8", ()), ran=("?", ()), diverged_at=("<i8", ()), steps=("<i8", steps.shape),
        weights=(f"<f{max(family.itemsize for family in families)}", (len(steps), *shape)),
    )  # fmt: skip
    ran, most = LearnerStore(Store(layout.root), label).ran, max(BUFFER_BYTES // dtype.itemsize, 1)
    verify = functools.cache(files.verify)
    tasks = [
        Task(run, 1, 0, label=label, variant=number, start=first, stop=first + most)
        for run in range(experiment.runs)
        for number, variant in enumerate(grid.variants)
        for first in range(0, variant.count, most)
    ]

    def cells(batch: Batch, wanted: np.ndarray) -> Iterator[tuple[Any, np.ndarray, int]]:
        """Each cell's number in the batch, weights and divergence. Dropped ones are learned again."""
        found = context.cells(batch)
        (stored,) = (one.policies for one in found.values())
        for shard, numbers, rows in stored.groups():
            verify(shard)
            held = np.load(shard, "r")  # not kept open, so that what has been read leaves memory
            for number, row in zip(numbers, rows, strict=True):
                if wanted[number]:
                    yield number, held["weights"][row], held["diverged_at"][row]
        if (dropped := wanted & stored.missing).any():
            left = iter(np.flatnonzero(dropped))
            for block in context.train(batch, found, dropped):
                for weights, diverged_at in zip(block.weights, block.diverged_at, strict=True):
                    yield next(left), weights, diverged_at

    inputs = context.survey.inputs(path)
    with dense.writing(layout, path, dtype, ran.shape, inputs) as write:

        def copy(context: Context, task: Task) -> None:
            settings, run = grid.positions[task.variant][task.start : task.stop], task.run
            rows = np.zeros(len(settings), dtype)
            for name, column in columns.items():
                rows[name] = column[settings]
            rows["run"], rows["ran"], rows["steps"] = run, ran[settings, run], steps
            rows["diverged_at"], rows["weights"] = -1, np.nan
            for number, weights, diverged_at in cells(context.batch(task), rows["ran"]):
                rows["weights"][number][tuple(map(slice, weights.shape))] = weights
                rows["diverged_at"][number] = diverged_at
            write(rows[:, None], settings.tolist(), run)

        context.each(f"policies/{path.name}", copy, tasks)
