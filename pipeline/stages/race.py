"""`search: race`: learning and evaluation in rounds, with fewer settings in each."""

import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.grid.costs import Costs
from pipeline.grid.jobs import Job
from pipeline.stages.evaluate import store_returns
from pipeline.stages.learn import store_policies
from pipeline.stages.runtime.context import Batch, Context
from pipeline.stats import paired, racing, selection
from pipeline.store import files
from pipeline.store.cells import light_part
from pipeline.store.layout import records

PIECES, FEWEST_CELLS = 16, 48
"""A round is cut into this many batches for the threads, unless that leaves them fewer cells."""


class Outcome(NamedTuple):
    standings: dict[str, racing.Standings]
    light: np.ndarray
    """(settings, runs): the cells of the rounds, and the reporting runs of the winners' slices."""
    full: np.ndarray
    """(settings, runs): the winners' cells."""


class Unfinished(Exception):
    """A race needs cells that are not on disk."""


Provide = Callable[[str, list[Batch]], None]
"""Is given a title, and the batches that are missing at one turn of a race."""


def run(context: Context, job: Job, each: Callable[..., None] | None = None) -> None:
    """`each` performs a round's batches, in the place of `Context.each`."""
    perform = each or context.each
    for task in job.tasks:
        outcome = _race(context, task.label, lambda title, b: perform(title, _compute, b))
        path = _decisions(context, task.label)
        with files.temporary(path.parent) as partial:
            partial.write_bytes(pickle.dumps(outcome.standings))
            context.used.add(partial.replace(path))


def stored_outcome(context: Context, label: str) -> Outcome | None:
    """The race's outcome from the cells on disk, or None if any that it needs is missing."""

    def refuse(title: str, batches: list[Batch]) -> None:
        if batches:
            raise Unfinished

    path = _decisions(context, label)
    try:
        standings = pickle.loads(path.read_bytes()) if path.exists() else None
        return _race(context, label, refuse, standings)
    except Unfinished:
        return None


def _decisions(context: Context, label: str) -> Path:
    """Where a race leaves its standings for the later jobs of this run, which then fit no model."""
    inputs = context.survey.inputs(context.layout.performance(label))
    return context.plan.path.with_name(f"race-{inputs}.pickle")


def _compute(context: Context, batch: Batch) -> None:
    if context.experiment.keeps(batch.label):
        store_policies(context, batch)
    store_returns(context, batch)


def _race(
    context: Context,
    label: str,
    provide: Provide,
    standings: dict[str, racing.Standings] | None = None,
) -> Outcome:
    """The rounds, unless their `standings` are known, and then the finalists."""
    experiment, grid = context.experiment, context.experiment.grids[label]
    axes = {key: column for key, column in grid.columns().items() if key not in grid.design.ties}
    settings, choosing = grid.design.table(records(axes)), experiment.config["selection_runs"]
    weights = racing.light_weights(len(experiment.checkpoints), experiment.config["rank_by"])

    def measure(field: np.ndarray, runs: int) -> dict[str, np.ndarray]:
        cells = np.zeros((grid.count, experiment.runs), bool)
        cells[field, :runs] = True
        missing = list(_missing(context, label, cells, light=True))
        provide(f"race {label}, {len(field):,} settings", missing)
        return _light_scores(context, label, field, runs, weights)

    if not standings:
        standings = racing.race(measure, list(experiment.objectives), settings, choosing)
        if experiment.config["rank_by"] != "mean":
            _break_ties(context, label, standings)
    light, full = np.zeros((2, grid.count, experiment.runs), bool)
    # Whether an estimate from logs may be shown is a diagnostic, which light cells lack.
    estimated = any("withheld" in one.diagnostics for one in experiment.scorers.values())
    slices = full if estimated else light
    for ranking, scores in standings.values():
        full[ranking[0]] = True
        light[:, :choosing] |= ~np.isnan(scores)
        slices[grid.design.finalists(settings, ranking), choosing:] = True
    light &= ~full
    missing = [*_missing(context, label, full, False), *_missing(context, label, light, True)]
    provide(f"race {label}, finalists", sorted(missing, key=lambda batch: batch.runs.start))
    return Outcome(standings, light, full)


def _break_ties(context: Context, label: str, standings: dict[str, racing.Standings]) -> None:
    """Put the finalists that tie with each winner in the order of their mean scores, in place."""
    weights = racing.light_weights(len(context.experiment.checkpoints), "mean")
    for name, (ranking, scores) in standings.items():
        totals = scores[ranking].sum(axis=1)
        places = np.flatnonzero(paired.differences(totals, totals[0]) == 0)
        tied = np.sort(ranking[places])
        means = _light_scores(context, label, tied, scores.shape[1], weights)[name]
        ranking[places] = tied[selection.ranking(means, np.argsort(ranking)[tied])]


def _missing(context: Context, label: str, wanted: np.ndarray, light: bool) -> Iterator[Batch]:
    experiment, grid = context.experiment, context.experiment.grids[label]
    fidelity = experiment.light if light else experiment.full
    for variant, positions in zip(grid.variants, grid.positions, strict=True):
        price, own = Costs(experiment, variant), wanted[positions]
        seconds = price.profile.seconds + price.evaluate_seconds(fidelity)
        width, values = price.profile.settings, variant.values[own.any(axis=1)]
        runs, own = np.flatnonzero(own.any(axis=0)).tolist(), own[own.any(axis=1)]
        piece = -(-max(int(own.sum()) // PIECES, FEWEST_CELLS) // width) * width
        most = min(price.settings_per_shard(seconds, fidelity), piece)
        for run, cells in zip(
            runs, context.survey.cells(label, variant, values, runs, light), strict=True
        ):
            lacking = cells.unevaluated | (cells.policies.missing & experiment.keeps(label))
            needed = values[own[:, run] & lacking]
            for first in range(0, len(needed), most):
                part = needed[first : first + most]
                yield Batch(label, variant, part, range(run, run + 1), seconds * len(part), light)


def _light_scores(
    context: Context, label: str, field: np.ndarray, runs: int, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """A `racing.Measure`, from the shards. `weights` make one score of the light checkpoints."""
    experiment, grid = context.experiment, context.experiment.grids[label]
    steps, samples = experiment.checkpoints[experiment.light.checkpoints], experiment.light.samples
    scores = {name: np.zeros((len(field), runs)) for name in experiment.objectives}
    for variant, positions in zip(grid.variants, grid.positions, strict=True):
        own = np.isin(positions, field)
        at = np.searchsorted(field, positions[own])
        stored = context.survey.cells(label, variant, variant.values[own], range(runs), True)
        for run, cells in enumerate(stored):
            for name, found in cells.returns.items():
                sign = -1 if experiment.scorers[name].lower_is_better else 1
                for path, settings, rows in found.groups():
                    shard = context.open(path)
                    returns = sign * light_part(shard, "returns", rows, steps, samples)
                    sound = selection.score(selection.run_curves(returns), weights)
                    diverged = shard["diverged_at"][rows] >= 0
                    scores[name][at[settings], run] = np.where(diverged, -np.inf, sound)
    return scores
