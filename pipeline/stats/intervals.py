"""Confidence intervals for a mean over runs."""

from typing import NamedTuple

import numpy as np

METHODS = {"t": "Student t", "bootstrap": "BCa bootstrap"}
FEWEST_RUNS = {"t": 2, "bootstrap": 5}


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
        return Estimate(mean, *np.apply_along_axis(_bootstrap, 0, samples, confidence))
    half = special.stdtrit(runs - 1, (1 + confidence) / 2) * samples.std(axis=0, ddof=1) / runs**0.5
    return Estimate(mean, mean - half, mean + half)


def _bootstrap(samples: np.ndarray, confidence: float) -> tuple[float, float]:
    from scipy import stats

    if not np.ptp(samples) > 1e-12 * np.abs(samples).max():
        return samples.mean(), samples.mean()
    rng = np.random.default_rng(0)
    result = stats.bootstrap((samples,), np.mean, confidence_level=confidence, rng=rng)
    return result.confidence_interval.low, result.confidence_interval.high


def describe(runs: int, method: str, confidence: float) -> str:
    """What an interval is, or why there is none."""
    if runs < FEWEST_RUNS[method]:
        return (
            f"no interval: {runs} reporting run{'s' * (runs != 1)}, and a {METHODS[method]} "
            f"interval needs {FEWEST_RUNS[method]}"
        )
    return f"{100 * confidence:g}% {METHODS[method]} interval over {runs} runs"
