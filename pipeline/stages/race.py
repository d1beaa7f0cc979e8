"""`search: race`: learning and evaluation in rounds, with fewer settings in each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pipeline.grid.costs import Costs
from pipeline.grid.jobs import Job
from pipeline.stages.evaluate import store_returns
from pipeline.stages.learn import store_policies
from pipeline.stages.runtime.context import Batch, Context
from pipeline.stats import racing, selection
from pipeline.store.cells import light_part
from pipeline.store.layout import records


class Outcome(NamedTuple):
    standings: racing.Standings
    light: np.ndarray
    """(settings, runs): the cells of the rounds."""
    full: np.ndarray
    """(settings, runs): the winners' cells, and the reporting runs of the slices through them."""


class Unfinished(Exception):
    pass


def run(context: Context, job: Job) -> None:
    for task in job.tasks:
        _conduct(context, task.label, lambda title, batches: context.each(title, _compute, batches))


def replay(context: Context, label: str) -> Outcome | None:
    """The same race, from what is on disk. None if any of it is missing."""

    def refuse(title: str, batches: list[Batch]) -> None:
        if batches:
            raise Unfinished

    try:
        return _conduct(context, label, refuse)
    except Unfinished:
        return None


def _compute(context: Context, batch: Batch) -> None:
    if context.experiment.keeps_all:
        store_policies(context, batch)
    store_returns(context, batch)


def _conduct(context: Context, label: str, provide: Callable[[str, list[Batch]], None]) -> Outcome:
    """`provide` is given the batches that are missing at each turn."""
    experiment, grid = context.experiment, context.experiment.grids[label]
    settings, choosing = records(grid.columns()), experiment.config["selection_runs"]

    def measure(field: np.ndarray, runs: range) -> tuple[dict[str, np.ndarray], np.ndarray]:
        cells = np.zeros((grid.count, experiment.runs), bool)
        cells[field, : runs.stop] = True
        provide(
            f"race {label}, {len(field):,} settings", list(_missing(context, label, cells, True))
        )
        return _light_returns(context, label, field, runs)

    order = selection.parameter_order(settings)
    weights = racing.light_weights(len(experiment.checkpoints), experiment.config["rank_by"])
    standings = racing.race(measure, list(experiment.objectives), order, choosing, weights)
    full, swept = np.zeros((grid.count, experiment.runs), bool), selection.swept_in(grid.sweep)
    for ranking in standings.ranking.values():
        full[ranking[0]] = True
        for name in swept:
            full[selection.sensitivity_slice(settings, ranking, name, swept), choosing:] = True
    provide(f"race {label}, finalists", list(_missing(context, label, full, False)))
    return Outcome(standings, np.arange(experiment.runs) < standings.depth[:, None], full)


def _missing(context: Context, label: str, wanted: np.ndarray, light: bool) -> Iterator[Batch]:
    experiment, grid = context.experiment, context.experiment.grids[label]
    depth = experiment.light if light else experiment.full
    for variant, positions in zip(grid.variants, grid.positions, strict=True):
        price, own = Costs(experiment, variant), wanted[positions]
        seconds = price.profile.seconds + price.evaluate_seconds(depth)
        most, values = price.settings_per_shard(seconds, depth), variant.values[own.any(axis=1)]
        runs, own = np.flatnonzero(own.any(axis=0)).tolist(), own[own.any(axis=1)]
        for run, cells in zip(
            runs, context.survey.cells(label, variant, values, runs, light), strict=True
        ):
            lacking = cells.unevaluated | (cells.policies.missing & experiment.keeps_all)
            needed = values[own[:, run] & lacking]
            for first in range(0, len(needed), most):
                part = needed[first : first + most]
                yield Batch(label, variant, part, range(run, run + 1), seconds * len(part), light)


def _light_returns(
    context: Context, label: str, field: np.ndarray, runs: range
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    experiment, grid = context.experiment, context.experiment.grids[label]
    steps, samples = experiment.checkpoints[experiment.light.checkpoints], experiment.light.samples
    diverged = np.zeros((len(field), len(runs)), bool)
    returns = {
        name: np.zeros((*diverged.shape, len(steps), min(samples, objective.samples)))
        for name, objective in experiment.scorers.items()
    }
    for variant, positions in zip(grid.variants, grid.positions, strict=True):
        own = np.isin(positions, field)
        at = np.searchsorted(field, positions[own])
        for run, cells in enumerate(
            context.survey.cells(label, variant, variant.values[own], runs, True)
        ):
            for name, found in cells.returns.items():
                for path, settings, rows in found.groups():
                    shard = context.open(path)
                    returns[name][at[settings], run] = light_part(
                        shard, "returns", rows, steps, samples
                    )
                    diverged[at[settings], run] = shard["diverged_at"][rows] >= 0
    return returns, diverged
