"""Curves of unequal length, one for each run, brought onto one axis."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

MOST_POINTS = 200


class Aligned(NamedTuple):
    x: np.ndarray
    """The middle of each window, counting from 1."""
    values: np.ndarray
    """(runs, windows): means, NaN where a run does not fill the window."""
    window: int
    length: int
    """Of the longest curve."""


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


def with_mean_reward(series: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Adds `episode_mean_reward`, the reward per step, where total and length are there."""
    found = dict(series)
    if {"episode_reward", "episode_length"} <= found.keys():
        totals = found["episode_reward"]  # It lacks any last ones that are NaN.
        found["episode_mean_reward"] = totals / found["episode_length"][: len(totals)]
    return found
