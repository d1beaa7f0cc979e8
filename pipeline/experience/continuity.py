"""Where recorded episodes begin, and whether their rows follow one another."""

import numpy as np


def firsts(rows: np.ndarray) -> np.ndarray:
    """The rows that begin an episode."""
    ends = rows["terminated"] | rows["truncated"]
    return np.flatnonzero(np.r_[True, ends[:-1]])


def unmarked_breaks(rows: np.ndarray) -> np.ndarray:
    """The rows that neither lead to the next nor end an episode."""
    reached, following = rows["next_observation"][:-1], rows["observation"][1:]
    slack = 1e-4 * np.ptp(rows["observation"], axis=0)
    apart = (np.abs(reached - following) > slack).any(axis=1)
    apart[firsts(rows)[1:] - 1] = False
    return np.flatnonzero(apart)
