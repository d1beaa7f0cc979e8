"""Curves of unequal length, one for each run, brought onto one axis."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

MOST_POINTS, STEP_POINTS = 200, 100


class Aligned(NamedTuple):
    x: np.ndarray
    """The middle of each window, counting from 1."""
    values: np.ndarray
    """(runs, windows): means, NaN where a run does not fill the window."""
    window: int
    length: int
    """The length of the longest curve."""


def align(curve: Callable[[int], np.ndarray], runs: range) -> Aligned:
    """Windows are as short as `MOST_POINTS` allows. Only one run is held at a time."""
    lengths = [len(curve(run)) for run in runs]
    longest = max(lengths)
    window = max(-(-longest // MOST_POINTS), 1)
    starts = np.arange(0, longest, window)
    stops = np.minimum(starts + window, longest)
    values = np.full((len(runs), len(starts)), np.nan)
    for row, run, length in zip(values, runs, lengths, strict=True):
        if filled := np.count_nonzero(stops <= length):
            own = curve(run)[: stops[filled - 1]]
            known = np.isfinite(own)
            totals = np.add.reduceat(np.where(known, own, 0.0), starts[:filled])
            counts = np.add.reduceat(known.astype(int), starts[:filled])
            np.divide(totals, counts, out=row[:filled], where=counts > 0)
    return Aligned((starts + stops + 1) / 2, values, window, longest)


def align_by_step(
    episodes: Callable[[int], tuple[np.ndarray, np.ndarray, int]], runs: range, steps: int
) -> Aligned:
    """`episodes(run)` gives each episode's value, the step at which it ended, and the run's last step.

    A point is the mean of the episodes that ended since the one before, or else it repeats that
    one. It is NaN before a run's first episode has ended, and after the run's last step.
    """
    x = np.unique(np.linspace(0, steps, STEP_POINTS + 1)[1:].round())
    values, longest = np.full((len(runs), len(x)), np.nan), 0
    for row, (own, ends, last) in zip(values, map(episodes, runs), strict=True):
        known, longest = np.isfinite(own), max(longest, len(own))
        places = np.searchsorted(x, ends[: len(own)][known]).clip(max=len(x) - 1)
        counts = np.bincount(places, minlength=len(x))
        np.divide(np.bincount(places, own[known], len(x)), counts, out=row, where=counts > 0)
        row[:] = row[np.maximum.accumulate(np.arange(len(x)) * (counts > 0))]
        row[np.searchsorted(x, last) + 1 :] = np.nan
    return Aligned(x, values, 1, longest)


def with_mean_reward(series: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Adds `episode_mean_reward`, the reward per step, where total and length are there."""
    found = dict(series)
    if {"episode_reward", "episode_length"} <= found.keys():
        totals = found["episode_reward"]  # It lacks any last ones that are NaN.
        found["episode_mean_reward"] = totals / found["episode_length"][: len(totals)]
    return found
