"""Stage three: every checkpoint's returns under each objective."""

import functools
from collections.abc import Iterator

import numpy as np

from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.settings import Variant
from pipeline.grid.work import Task
from pipeline.objectives.base import Objective, Trial
from pipeline.stages.context import Context
from pipeline.stages.learn import learn
from pipeline.store import shards
from pipeline.store.layout import cell_records
from pipeline.store.shards import Found


def run(context: Context, job: Job) -> None:
    context.each("evaluate", store_returns, job.tasks)


def store_returns(context: Context, task: Task) -> None:
    experiment, run, steps = context.experiment, task.run, context.experiment.checkpoints
    variant, values, cells = context.cells(task)
    source = experiment.source()
    trial = Trial(
        source.environment, source, variant.features(source.environment.space),
        variant.learner.policy_kind, experiment.seed, run, functools.partial(context.experience, run),
    )  # fmt: skip

    pending = []
    for name, spec in experiment.objectives.items():
        if (missing := cells.returns[name].missing).any():
            objective = Objective.create(spec)
            objective.setup(trial)
            returns, cut_off = ("<f8", (len(steps), objective.samples)), ("<f8", steps.shape)
            rows = cell_records(
                variant.columns(values), run, steps, returns=returns, cut_off=cut_off
            )
            rows["returns"] = rows["cut_off"] = np.nan
            pending.append((spec, objective, missing, rows))

    for settings, policies, at in _policies(
        context, variant, values, run, cells.policies, cells.unevaluated
    ):
        diverged_at = policies["diverged_at"][at]
        for _, objective, missing, rows in pending:
            rows["diverged_at"][settings] = diverged_at
            for checkpoint, step in enumerate(steps.tolist()):
                sound = missing[settings] & ((diverged_at < 0) | (diverged_at > step))
                if sound.any():
                    scores = objective.evaluate(policies["weights"][at[sound], checkpoint], step)
                    rows["returns"][settings[sound], checkpoint] = scores.returns
                    rows["cut_off"][settings[sound], checkpoint] = scores.cut_off

    for spec, _, missing, rows in pending:
        folder, key = (
            context.layout.evaluations(task.label),
            experiment.returns_key(variant, run, spec),
        )
        shards.write(folder, run, key, values[missing], int(missing.sum()), [_only(rows, missing)])


def _only(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Selects whole rows as bytes, so that their padding stays zero and files repeat exactly."""
    return rows.view(f"V{rows.dtype.itemsize}")[chosen].view(rows.dtype)


def _policies(
    context: Context,
    variant: Variant,
    values: np.ndarray,
    run: int,
    stored: Found,
    wanted: np.ndarray,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of wanted settings, each with rows of policies and its places among them.

    Weights that are not on disk are learned, and then dropped.
    """
    checkpoints, actions, size = context.experiment.weights_shape(variant)
    batch = max(BUFFER_BYTES // 4 // (8 * actions * size), 1)
    for path, settings, at in stored.groups():
        settings, at = settings[wanted[settings]], at[wanted[settings]]
        for first in range(0, len(settings), batch):
            yield settings[first : first + batch], context.open(path), at[first : first + batch]

    unlearned, batch = (
        np.flatnonzero(wanted & stored.missing),
        max(batch // checkpoints // 16 * 16, 1),
    )
    if len(unlearned):
        blocks = learn(context.experiment, variant, values[unlearned], run, context.experience(run))
        held: list[np.ndarray] = []
        for block in blocks:
            held.append(block)
            if (count := sum(map(len, held))) >= min(batch, len(unlearned)):
                policies, held = np.concatenate(held), []
                yield unlearned[:count], policies, np.arange(count)
                unlearned = unlearned[count:]
