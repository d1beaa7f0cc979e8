"""Intervals over runs: for their median or mean, and for the runs themselves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

STATISTICS = {"median": "median", "t": "mean", "bootstrap": "mean"}
"""What each value of the config's `interval` reports."""
METHODS = {"median": "distribution-free", "t": "Student t", "bootstrap": "BCa bootstrap"}
ASSUMPTIONS = {
    "t": "which assumes roughly normal scores",
    "bootstrap": "which assumes that no kind of run is too rare to be among them",
}
BATCH_VALUES = 2**22
"""How many numbers a resampling method holds at a time."""


class Estimate(NamedTuple):
    """`low` and `high` are NaN where there is no interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def fewest_runs(method: str, confidence: float) -> int:
    """The fewest that give an interval. The range of n runs misses the median with probability 2/2^n."""
    if method == "median":
        return max(int(np.ceil(np.log2(2 / (1 - confidence)))), 2)
    return {"t": 2, "bootstrap": 5}[method]


def centre(samples: np.ndarray, method: str) -> np.ndarray:
    """The median or mean of samples (runs, ...) over runs."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.median(samples, axis=0) if method == "median" else samples.mean(axis=0)


def estimate(samples: np.ndarray, method: str = "median", confidence: float = 0.95) -> Estimate:
    """The median or mean of samples (runs, ...) over runs, with its interval.

    Infinite samples take their place in the order, but leave a mean without an interval.
    """
    from scipy import special

    runs, value = len(samples), centre(samples, method)
    if runs < fewest_runs(method, confidence):
        return Estimate(value, value * np.nan, value * np.nan)
    if method == "median":
        ends = order_interval(np.sort(samples, axis=0), median_tails(runs), 1 - confidence)
        return Estimate(value, *np.where(np.isnan(value), np.nan, ends))
    with np.errstate(over="ignore", invalid="ignore"):
        if method == "bootstrap":
            return Estimate(
                value, *np.where(np.isfinite(value), _bootstrap(samples, confidence), np.nan)
            )
        error = samples.std(axis=0, ddof=1) / runs**0.5
        half = special.stdtrit(runs - 1, (1 + confidence) / 2) * error
        return Estimate(value, value - half, value + half)


def median_tails(runs: int) -> np.ndarray:
    """(runs + 1,): the probability that at most j runs lie below their distribution's median."""
    from scipy import special

    return special.bdtr(np.arange(runs + 1), runs, 0.5)


def order_interval(ordered: np.ndarray, tails: np.ndarray, level: float) -> np.ndarray:
    """The narrowest pair of sorted values that misses the truth with probability at most `level`.

    `tails[j]` is the probability that at most j of the values lie below the truth.
    """
    outside = np.count_nonzero(2 * tails <= level) - 1
    return ordered[[outside, -1 - outside]] * (1.0 if outside >= 0 else np.nan)


def _bootstrap(samples: np.ndarray, confidence: float) -> np.ndarray:
    from scipy import stats

    columns = samples.reshape(len(samples), -1).T
    ends = np.tile(columns.mean(axis=1), (2, 1))
    varies = np.ptp(columns, axis=1) > 1e-12 * np.abs(columns).max(axis=1)
    if varies.any():
        ends[:, varies] = stats.bootstrap(
            (columns[varies],), np.mean, axis=1, confidence_level=confidence,
            batch=max(BATCH_VALUES // columns.size, 1), rng=np.random.default_rng(0),
        ).confidence_interval  # fmt: skip
    return ends.reshape(2, *samples.shape[1:])


def describe(runs: int, method: str, confidence: float) -> str:
    """What an estimate and its interval are, or why there is no interval."""
    statistic, interval = STATISTICS[method], f"{100 * confidence:g}% {METHODS[method]} interval"
    if runs < (fewest := fewest_runs(method, confidence)):
        counted = f"{runs} run{'s' * (runs != 1)}"
        return f"{statistic} of {counted}, with no interval: a {interval} needs {fewest}"
    assumption = f", {ASSUMPTIONS[method]}" if method in ASSUMPTIONS else ""
    return f"{statistic} of {runs} runs, with a {interval}{assumption}"


def share(count: np.ndarray | int, runs: int, confidence: float = 0.95) -> Estimate:
    """The share of runs that were counted, with Clopper and Pearson's exact interval."""
    low = 1 - share_bound(runs - count, runs, (1 + confidence) / 2)
    return Estimate(np.divide(count, runs), low, share_bound(count, runs, (1 + confidence) / 2))


def share_bound(count: np.ndarray | int, runs: int, confidence: float = 0.95) -> np.ndarray:
    """The highest rate that a count allows: 18% for none in 15."""
    from scipy import special

    return np.where(count < runs, special.betaincinv(count + 1, runs - count, confidence), 1.0)


def collapse_threshold(scores: Sequence[np.ndarray], untrained: np.ndarray) -> float:
    """The score below which a run of any learner has collapsed, from each one's scores (runs,).

    It is the higher of two. One lies far below every learner's median: by over 5 standard deviations
    and over a quarter of the median's size. The other lies a quarter of the way from the median
    `untrained` score to the best learner's good runs, if those are clearly better than untrained.
    """
    sound = [own[np.isfinite(own)] for own in scores if np.isfinite(own).any()]
    spreads = map(_median_and_deviation, sound)
    far_below = min((m - max(5 * s, abs(m) / 4) for m, s in spreads), default=0.0)
    if not sound or not np.isfinite(untrained).any():
        return far_below
    floor, noise = _median_and_deviation(untrained[np.isfinite(untrained)])
    gain = max(float(np.quantile(own, 0.9, method="lower")) for own in sound) - floor
    return max(far_below, floor + gain / 4) if gain > max(4 * noise, abs(floor) / 20) else far_below


def _median_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """The standard deviation is estimated from the median absolute deviation."""
    median = np.median(values)
    return float(median), 1.4826 * float(np.median(np.abs(values - median)))


class Band(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    coverage: float
    """The share of all possible runs that the band holds, with the confidence asked for."""


def tolerance(samples: np.ndarray, coverage: float = 0.9, confidence: float = 0.95) -> Band:
    """The narrowest band between order statistics of samples (runs, ...) that has this coverage.

    Whatever the distribution, the share of it between the k-th lowest and the k-th highest of n
    runs is at least Beta(n + 1 - 2k, 2k). With too few runs the band is their whole range, and
    its `coverage` is lower than was asked for.
    """
    from scipy import special

    runs, ordered = len(samples), np.sort(samples, axis=0)
    k = np.arange(1, runs // 2 + 1)
    covered = special.betaincinv(runs + 1 - 2 * k, 2 * k, 1 - confidence)
    trimmed = max(int(np.count_nonzero(covered >= coverage)) - 1, 0)
    return Band(ordered[trimmed], ordered[-1 - trimmed], covered[trimmed] if runs > 1 else 0.0)
