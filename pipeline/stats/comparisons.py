"""Which learner or setting is better. Runs of one number share their random draws.

Higher scores are better, and a failed run scores -inf.
"""

import itertools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from pipeline.stats import paired

Names = tuple[str, str, str]
"""An objective and two learners."""
MOST_FAILED = 0.05
"""The share of failed runs that an equivalence of Huber means may overlook."""
FEWEST_IF_TIED = 10
"""Ten ties in a row show, at 95%, that at most about a quarter of all runs differ."""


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
    """The interval's level, raised for the other pairs so that it excludes 0 just when `decided`."""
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


def compare(
    scores: Mapping[str, Mapping[str, paired.Scores]],
    method: str = "median",
    confidence: float = 0.95,
    margin: float | None = None,
) -> list[Comparison]:
    """All pairs of learners from `scores[objective][learner]`, as one `family` of tests."""
    tests, outlasts, unknown = {}, {}, set()
    for objective, learners in scores.items():
        for one, other in itertools.combinations(learners, 2):
            a, b, unseen = paired.side_by_side(learners[one], learners[other])
            test = paired.Test(paired.finite_leads(a, b), unseen, paired.STATISTICS[method])
            tests[objective, one, other], leads = test, paired.differences(a, b)[unseen]
            if not _can_show_equivalence(test, (np.isinf(a) | np.isinf(b))[unseen]):
                unknown |= {(objective, one, other), (objective, other, one)}
            outlasts[objective, one, other] = np.mean(leads == np.inf) > 0.5
            outlasts[objective, other, one] = np.mean(leads == -np.inf) > 0.5
    # Where the second alone failed in most runs, its median is infinite, and so is the difference.
    return [
        pair._replace(difference=np.inf, high=pair.high + np.inf) if outlasts[pair[:3]] else pair
        for pair in family(tests, confidence, margin, unknown)
    ]


def _can_show_equivalence(test: paired.Test, failed: np.ndarray) -> bool:
    """A failed run's stand-in may lie within any margin, and a few ties hide a run that differs."""
    mostly_ties = 2 * np.count_nonzero(test.by_run) < test.runs
    few_failed = failed.mean() <= MOST_FAILED * test.robust
    return bool(few_failed and not (mostly_ties and test.runs < FEWEST_IF_TIED))


def family(
    given: Mapping[Names, paired.Test],
    confidence: float,
    margin: float | None = None,
    never_equivalent: Collection[Names] = (),
) -> list[Comparison]:
    """Verdicts whose chance of any error is at most 1 - confidence, each with the better one first.

    A pair is equivalent if two one-sided tests put its difference within the `margin`.
    """
    alpha, tests = 1 - confidence, dict[Names, paired.Test]()
    for (objective, one, other), test in given.items():
        if test.lead < 0:
            one, other, test = other, one, test.reversed()
        tests[objective, one, other] = test
    adjusted = holm(np.array([test.p for test in tests.values()]))
    # Holm's method stops at this level: every decided pair passes it, and no other does.
    level = alpha / max(int(np.count_nonzero(adjusted > alpha)), 1)
    found = []
    for (names, test), p_holm in zip(tests.items(), adjusted.tolist(), strict=True):
        difference, decided, runs = test.estimate(), test.p <= level, test.runs
        low, high = test.interval(level, difference)
        within = margin is not None and np.abs(test.interval(2 * alpha, difference)).max() < margin
        within &= names not in never_equivalent
        wins, losses = int(np.sum(test.by_run > 0)), int(np.sum(test.by_run < 0))
        found.append(
            Comparison(
                *names, runs, test.statistic, difference, low, high, 1 - level, test.p, p_holm,
                decided, bool(within), wins, losses, runs - wins - losses,
                (runs + wins - losses) / (2 * runs),
                0 if decided or within else test.runs_needed(level) - runs, test.tuned,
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
