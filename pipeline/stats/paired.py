"""Exact tests of paired differences, each with the interval that inverts it.

Both rest on sorted values among which the truth's place has a known distribution. For the median
difference they are the differences, which gives the sign test. For the mean they are the means of
all subsets of the differences (Hartigan, 1969), which gives the sign-flip permutation test.
"""

import bisect
from typing import NamedTuple

import numpy as np

from pipeline.stats import intervals

TESTS = {"median": "sign test", "mean": "sign-flip test"}
ROUNDING = 1e-13
"""A difference under this share of its scores is a tie."""
EXACT_RUNS = 16
POWER = 0.8
MOST_RUNS = 10_000


class Test(NamedTuple):
    """Sorted values, among which the true difference has a known distribution."""

    ordered: np.ndarray
    tails: np.ndarray
    """The probability that at most j of the values lie below the truth."""

    @property
    def p(self) -> float:
        """Two-sided. Ties count against a difference."""
        against = min(np.count_nonzero(self.ordered <= 0), np.count_nonzero(self.ordered >= 0))
        return min(2 * float(self.tails[against]), 1.0)

    def interval(self, level: float) -> np.ndarray:
        """It excludes 0 exactly when p is at most `level`."""
        return intervals.order_interval(self.ordered, self.tails, level)


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A failed run (-inf) loses to a sound one by infinity, and ties with a failed one."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(np.isclose(first, second, rtol=ROUNDING, atol=0), 0.0, first - second)


def means(subsets: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean difference in each row of a mask (subsets, runs). Failures count before scores."""
    values, subsets = differences(first, second), subsets.astype(float)
    sound = np.isfinite(values)
    columns = np.where(sound, values, 0), np.where(sound & (values != 0), np.abs(first), 0)
    total, size, failures, count = (
        subsets @ np.c_[*columns, np.sign(values) * ~sound, np.ones(len(values))]
    ).T
    mean = np.where(np.abs(total) > ROUNDING * size, total, 0) / np.maximum(count, 1)
    return np.where(failures == 0, mean, np.copysign(np.inf, failures))


def centre(first: np.ndarray, second: np.ndarray, statistic: str) -> float:
    """The median or mean difference."""
    runs = len(first)
    inside = np.full(runs, statistic == "mean")
    inside[np.argsort(differences(first, second))[[(runs - 1) // 2, runs // 2]]] = True
    return float(means(inside[None], first, second)[0])


def test(first: np.ndarray, second: np.ndarray, statistic: str, resamples: int = 10_000) -> Test:
    """The test of the median or mean difference. Past `EXACT_RUNS`, the mean's takes random subsets."""
    runs = len(first)
    if statistic == "median":
        return Test(np.sort(differences(first, second)), intervals.median_tails(runs))
    if runs <= EXACT_RUNS:
        values = means(np.arange(1, 2**runs)[:, None] >> np.arange(runs) & 1, first, second)
    else:
        rng, batch = np.random.default_rng(0), min(intervals.BATCH_VALUES // runs + 1, resamples)
        draws = (
            rng.integers(2, size=(batch, runs), dtype=bool) for _ in range(0, resamples, batch)
        )
        values = np.concatenate([means(subsets, first, second) for subsets in draws])
    return Test(np.sort(values), np.arange(1, len(values) + 2) / (len(values) + 1))


def runs_needed(values: np.ndarray, statistic: str, level: float) -> float:
    """The runs in all at which differences like these would be decided four times in five.

    For the median that is the sign test's power at the share of runs won; for the mean, a paired
    t test's. It is always more than there are, and enough for an exact test to reach the level.
    """
    from scipy import special

    if len(values) < 2 or (statistic == "mean" and not np.isfinite(values).all()):
        return np.nan

    def power(runs: int) -> float:
        if statistic == "median":
            losses = np.count_nonzero(2 * intervals.median_tails(runs) <= level) - 1
            return special.bdtr(losses, runs, np.mean(values <= 0))
        mean = abs(values.mean())
        effect = mean and mean / max(values.std(ddof=1), mean / 10)
        critical = special.stdtrit(runs - 1, 1 - level / 2)
        return 1 - special.nctdtr(runs - 1, effect * runs**0.5, critical)

    counts = range(max(len(values) + 1, intervals.fewest_runs("median", 1 - level)), MOST_RUNS + 1)
    found = bisect.bisect_left(counts, True, key=lambda runs: not power(runs) < POWER)
    return counts[found] if found < len(counts) else np.inf
