"""Which learner or setting is better. Runs of one number share their random draws.

Higher scores are better, and a failed run scores -inf.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pipeline.stats import intervals, paired

RESAMPLES = 1000


class Comparison(NamedTuple):
    objective: str
    first: str
    second: str
    runs: int
    """The reporting runs that both have."""
    statistic: str
    difference: float
    """The median or mean of the first's lead in each run, which is never negative."""
    low: float
    high: float
    confidence: float
    """Of the interval, raised for the other pairs so that it excludes 0 just when `decided`."""
    p: float
    p_holm: float
    decided: bool
    wins: int
    losses: int
    improvement: float
    """The share of the runs that the first wins; a tie counts half."""
    first_collapsed: int
    second_collapsed: int
    more_runs: float
    """Further reporting runs to decide a difference of this size; inf if none would do."""


def compare(
    scores: Mapping[str, Mapping[str, Mapping[int, float]]],
    method: str = "median",
    confidence: float = 0.95,
) -> list[Comparison]:
    """All pairs of learners from `scores[objective][learner][run]`, as one family of tests."""
    statistic, alpha = intervals.STATISTICS[method], 1 - confidence
    pairs = {}
    for objective, learners in scores.items():
        for one, other in itertools.combinations(learners, 2):
            shared = sorted(learners[one].keys() & learners[other].keys())
            a, b = (np.array([learners[label][run] for run in shared]) for label in (one, other))
            if paired.centre(a, b, statistic) < 0:
                one, other, a, b = other, one, b, a
            pairs[objective, one, other] = a, b
    # Enough resamples for the smallest p to survive the adjustment.
    resamples = int(np.clip(20 * len(pairs) / alpha, 10_000, 200_000))
    p = np.array([paired.test(a, b, statistic, resamples).p for a, b in pairs.values()])
    # Holm's method stops at this level: every decided pair passes it, and no other does.
    level = alpha / max(int(np.count_nonzero(holm(p) > alpha)), 1)
    found = []
    for (names, (a, b)), own, adjusted in zip(pairs.items(), p, holm(p), strict=True):
        leads, runs, decided = paired.differences(a, b), len(a), bool(own <= level)
        wins, losses = int(np.sum(leads > 0)), int(np.sum(leads < 0))
        low, high = paired.test(a, b, statistic, resamples).interval(level)
        found.append(
            Comparison(
                *names, runs, statistic, paired.centre(a, b, statistic), low, high, 1 - level,
                own, adjusted, decided, wins, losses, (runs + wins - losses) / (2 * runs),
                int(intervals.collapsed(a).sum()), int(intervals.collapsed(b).sum()),
                0 if decided else paired.runs_needed(leads, statistic, level) - runs,
            )
        )  # fmt: skip
    return found


def holm(p: np.ndarray) -> np.ndarray:
    """The i-th smallest of m is multiplied by m + 1 - i, and none falls below a smaller one."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def not_beaten(scores: np.ndarray, chosen: int, confidence: float = 0.95) -> np.ndarray:
    """Which settings the chosen one does not beat by the sign test, from scores (settings, runs).

    A setting that fails more often than the chosen one is beaten.
    """
    against = np.sum(paired.differences(scores[chosen], scores) <= 0, axis=1)
    failures = np.isinf(scores).sum(axis=1)
    open_ = 2 * intervals.median_tails(scores.shape[1])[against] > 1 - confidence
    return open_ & (failures <= failures[chosen])


def choice_probabilities(scores: np.ndarray) -> np.ndarray:
    """How often each setting wins on resampled runs of scores (settings, runs). Ties go first."""
    settings, runs = scores.shape
    draws = np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)
    batches = min(-(-settings * RESAMPLES // intervals.BATCH_VALUES), RESAMPLES)
    wins, failed = np.zeros(settings), np.isinf(scores)
    sound = np.where(failed, 0, scores / runs)
    for counts in np.array_split(draws.astype(float), batches):
        failures = counts @ failed.T
        soundest = failures == failures.min(axis=1, keepdims=True)
        np.add.at(wins, np.where(soundest, counts @ sound.T, -np.inf).argmax(axis=1), 1)
    return wins / RESAMPLES
