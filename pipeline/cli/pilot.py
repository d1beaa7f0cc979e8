"""Estimates CPU time by doing a little of the work in memory.

No formula would do: evaluation takes ten times longer for policies that never end an episode.
"""

import collections
import functools
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.experience.transitions import joined
from pipeline.experiments.base import Experiment, Fidelity
from pipeline.experiments.settings import Variant
from pipeline.grid import costs
from pipeline.grid.costs import Costs
from pipeline.grid.work import Task, Work
from pipeline.results.scoring import Policies, Scorecard

T = TypeVar("T")

PIECE_SECONDS = 0.5
"""The rough length of each timing."""
MOST_VARIANTS = 12
TASK_SECONDS, SECONDS_PER_BYTE = 2e-3, 1e-9


class Rates(NamedTuple):
    """Measured time as a multiple of the rough cost."""

    learn: float
    evaluate: float


def cpu_seconds(work: Work) -> float:
    """Without agents, which are never run for an estimate, and without curves from elsewhere."""
    experiment = work.experiment
    timed = {"", *(label for label, grid in experiment.grids.items() if grid.stores_weights)}
    tasks = [task for group in work.tasks.values() for task in group if task.label in timed]
    if not tasks:
        return 0.0
    shares: collections.Counter[tuple[str, int]] = collections.Counter()
    for task in tasks:
        for number in _variants(work, task):
            shares[task.label, number] += int(1e6 * task.seconds)
    profiles = [price.profile for label in timed - {""} for price in work.prices[label]]
    slowest = [profile.seconds * profile.settings for profile in profiles]
    share = PIECE_SECONDS / max(*slowest, costs.experience_seconds(experiment), 0)
    pilot = _Pilot(experiment, max(min(int(experiment.steps * share), experiment.steps), 1))
    rates = {
        (label, number): pilot.rates(experiment.grids[label].variants[number])
        for (label, number), _ in shares.most_common(MOST_VARIANTS)
    }

    total = sum(TASK_SECONDS + SECONDS_PER_BYTE * task.bytes for task in tasks)
    total += pilot.generating * sum(task.seconds for task in work.tasks["generate"])
    for stage in ("learn", "evaluate", "race"):
        fidelity = experiment.light if stage == "race" else experiment.full
        for task in (task for task in work.tasks[stage] if task.label in timed):
            factors = []
            for number in _variants(work, task):
                price, rate = work.prices[task.label][number], rates.get((task.label, number))
                rate = rate or Rates(*np.mean(list(rates.values()), axis=0))
                learn = price.profile.seconds * (stage != "evaluate" or not experiment.keeps_all)
                evaluate = price.evaluate_seconds(fidelity) * (stage != "learn")
                idle = 1.0 if stage == "race" else _padding(price, task.cells // task.span)
                factors.append(
                    (rate.learn * learn * idle + rate.evaluate * evaluate) / (learn + evaluate)
                )
            total += task.seconds * float(np.mean(factors))
    return total


def _variants(work: Work, task: Task) -> range:
    if not task.label:
        return range(0)
    raced = work.experiment.races(task.label)
    return range(len(work.prices[task.label])) if raced else range(task.variant, task.variant + 1)


def _padding(price: Costs, settings: int) -> float:
    """A block of lanes takes as long when some are idle."""
    width = price.profile.settings
    return -(-settings // width) * min(width, price.settings) / settings


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    """The CPU seconds and the result of a second call, since the first may compile."""
    work()
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


class _Pilot:
    """One run of an experiment, cut to fewer steps."""

    def __init__(self, experiment: Experiment, steps: int) -> None:
        steps = min(steps, experiment.length(0))
        every = max(experiment.config["checkpoint_every"] * steps // experiment.steps, 1)
        config = experiment.config | {"steps": steps, "checkpoint_every": max(every, steps // 200)}
        config.pop("inventory", None)
        self.experiment = short = Experiment(experiment.name, experiment.seed, config)
        self.generating, self.rows = 1.0, np.zeros(0)
        if not short.source.online:
            seconds, chunks = _timed(lambda: list(short.new_source().rows(short.seed, 0, steps)))
            self.generating = seconds / costs.experience_seconds(short)
            self.rows = joined(chunks)

    def rates(self, variant: Variant) -> Rates:
        experiment, price = self.experiment, Costs(self.experiment, variant)
        width, runs = price.profile.settings, range(min(price.profile.runs, experiment.runs))
        most = min(
            PIECE_SECONDS / price.profile.seconds, 64, costs.BUFFER_BYTES / price.weights_bytes
        )
        count = min(max(int(most) // width, 1) * width, variant.count)
        picked = np.sort(np.random.default_rng(0).choice(variant.count, count, replace=False))
        values = variant.values[picked]
        training = experiment.training(variant, values, runs, lambda _: self.rows)
        seconds, blocks = _timed(lambda: list(experiment.train(variant, training)))
        learn = seconds / (len(runs) * count * price.profile.seconds * _padding(price, count))

        blocks = [block for block in blocks if block.run == 0]
        weights = np.concatenate([block.weights for block in blocks])
        diverged_at = np.concatenate([block.diverged_at for block in blocks])
        checkpoints = len(experiment.checkpoints)
        middles = np.unique(((np.arange(7) + 0.5) * checkpoints / 7).astype(int)).tolist()
        fidelity = Fidelity(middles, experiment.full.samples)
        if price.evaluate_seconds(fidelity) > 4 * PIECE_SECONDS:
            fidelity = Fidelity(middles, 3)
        scored = np.arange(count)[
            :: max(int(count * price.evaluate_seconds(fidelity) / PIECE_SECONDS), 1)
        ]
        curves = dict.fromkeys(blocks[0].curves, np.zeros(weights.shape[:2]))  # only time counts
        policies, seconds = Policies(scored, weights, diverged_at, scored, curves), 0.0
        for objective in experiment.objectives_for(variant, 0, lambda _: self.rows).values():
            card = Scorecard(experiment, variant, values, np.ones(count, bool), objective, fidelity)
            seconds += _timed(functools.partial(card.score, policies))[0]
        return Rates(learn, seconds / (len(scored) * price.evaluate_seconds(fidelity) or 1))
