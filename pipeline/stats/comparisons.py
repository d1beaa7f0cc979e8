"""Which learner or setting is better. Runs of one number share their random draws.

Higher scores are better, and a failed run scores -inf.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pipeline.stats import paired

Contenders = Mapping[str, Mapping[str, Mapping[int, Any]]]
"""`[objective][learner][run]` is a score, or the scores (tunings,) from `selection.out_of_bag`."""


class Comparison(NamedTuple):
    objective: str
    first: str
    second: str
    runs: int
    """How many runs of both learners were compared."""
    statistic: str
    difference: float
    """The mean or Huber mean of the first's lead in each run, which is never negative."""
    low: float
    high: float
    confidence: float
    """Of the interval, raised for the other pairs so that it excludes 0 just when `decided`."""
    p: float
    p_holm: float
    decided: bool
    equivalent: bool
    """Whether the difference is shown to lie within the margin."""
    wins: int
    losses: int
    ties: int
    improvement: float
    """The share of the runs that the first wins; a tie counts half."""
    more_runs: float
    """Further runs to decide a difference of this size; inf if none would do."""
    tuned: bool
    """Whether the tuning of either learner was repeated, so that its luck counts."""
    first_collapsed: int = 0
    second_collapsed: int = 0


def shared_runs(one: Mapping[int, Any], other: Mapping[int, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Two learners' scores (runs, tunings) on the runs that both have."""
    shared = sorted(one.keys() & other.keys())
    a, b = (np.array([own[run] for run in shared], float) for own in (one, other))
    return a.reshape(len(shared), -1), b.reshape(len(shared), -1)


def compare(
    scores: Contenders,
    method: str = "median",
    confidence: float = 0.95,
    margin: float | None = None,
) -> list[Comparison]:
    """All pairs of learners under each objective, as one family of tests.

    A pair is equivalent if two one-sided tests put its difference within the `margin`.
    """
    statistic, alpha = paired.STATISTICS[method], 1 - confidence
    tests, unbounded = {}, set()
    for objective, learners in scores.items():
        for one, other in itertools.combinations(learners, 2):
            a, b = shared_runs(learners[one], learners[other])
            if (test := paired.Test(paired.finite_leads(a, b), statistic)).lead < 0:
                one, other, a, b, test = other, one, b, a, paired.Test(-test.leads, statistic)
            tests[objective, one, other] = test
            if np.mean(paired.differences(a, b) == np.inf) > 0.5:
                unbounded.add((objective, one, other))
    adjusted = holm(np.array([test.p for test in tests.values()]))
    # Holm's method stops at this level: every decided pair passes it, and no other does.
    level = alpha / max(int(np.count_nonzero(adjusted > alpha)), 1)
    found = []
    for (names, test), p_holm in zip(tests.items(), adjusted.tolist(), strict=True):
        difference, decided, runs = test.estimate(), test.p <= level, test.runs
        low, high = test.interval(level, difference)
        within = margin is not None and np.abs(test.interval(2 * alpha, difference)).max() < margin
        if names in unbounded:  # The second failed in most runs, so its median is infinite too.
            difference, high, within = np.inf, high + np.inf, False
        wins, losses = int(np.sum(test.by_run > 0)), int(np.sum(test.by_run < 0))
        found.append(
            Comparison(
                *names, runs, statistic, difference, low, high, 1 - level, test.p, p_holm, decided,
                bool(within), wins, losses, runs - wins - losses,
                (runs + wins - losses) / (2 * runs),
                0 if decided or within else test.runs_needed(level) - runs, test.leads.shape[1] > 1,
            )
        )  # fmt: skip
    return found


def fewest_runs(pairs: int, confidence: float) -> int:
    """The fewest compared runs that can decide any of so many pairs."""
    return paired.fewest_runs((1 - confidence) / max(pairs, 1))


def holm(p: np.ndarray) -> np.ndarray:
    """The i-th smallest of m is multiplied by m + 1 - i, and none falls below a smaller one."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def not_beaten(scores: np.ndarray, chosen: int, confidence: float = 0.95) -> np.ndarray:
    """Which settings the chosen one does not beat by the sign test, from scores (settings, runs).

    Ties are dropped. A setting that fails more often than the chosen one is beaten.
    """
    from scipy import special

    leads = paired.differences(scores[chosen], scores)
    tails = special.bdtr(np.sum(leads < 0, axis=1), np.count_nonzero(leads, axis=1), 0.5)
    failures = np.isinf(scores).sum(axis=1)
    return (2 * tails > 1 - confidence) & (failures <= failures[chosen])
