"""Intervals over runs: for their mean, and for the runs themselves."""

from typing import NamedTuple

import numpy as np

METHODS = {"t": "Student t", "bootstrap": "BCa bootstrap"}
FEWEST_RUNS = {"t": 2, "bootstrap": 5}
BATCH_VALUES = 2**22
"""How many numbers a resampling method holds at a time."""


class Estimate(NamedTuple):
    """`low` and `high` are NaN with too few runs."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate(samples: np.ndarray, method: str = "t", confidence: float = 0.95) -> Estimate:
    """The mean of samples (runs, ...) over runs, with its interval."""
    from scipy import special

    runs, mean = len(samples), samples.mean(axis=0)
    if runs < FEWEST_RUNS[method]:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    if method == "bootstrap":
        return Estimate(mean, *_bootstrap(samples, confidence))
    half = special.stdtrit(runs - 1, (1 + confidence) / 2) * samples.std(axis=0, ddof=1) / runs**0.5
    return Estimate(mean, mean - half, mean + half)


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
    """What an interval is, or why there is none."""
    if runs < FEWEST_RUNS[method]:
        return (
            f"no interval: {runs} reporting run{'s' * (runs != 1)}, and a {METHODS[method]} "
            f"interval needs {FEWEST_RUNS[method]}"
        )
    return f"{100 * confidence:g}% {METHODS[method]} interval over {runs} runs"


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
