"""Where recorded episodes begin, and whether their rows follow one another."""

import numpy as np


def ends(rows: np.ndarray) -> np.ndarray:
    """Whether each row ends its episode."""
    return rows["terminated"] | rows["truncated"]


def firsts(rows: np.ndarray) -> np.ndarray:
    """The rows that begin an episode."""
    return np.flatnonzero(np.r_[True, ends(rows)[:-1]])


def episode_numbers(rows: np.ndarray) -> np.ndarray:
    """Each row's episode, counted from 0."""
    return np.searchsorted(firsts(rows), np.arange(len(rows)), "right") - 1


def episodes(rows: np.ndarray) -> list[np.ndarray]:
    """The rows of each episode. The last may be unfinished."""
    return np.split(np.asarray(rows), firsts(rows)[1:]) if len(rows) else []


def unmarked_breaks(rows: np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """The rows that neither lead to the next nor end an episode.

    `tolerance` is a share of each dimension's range.
    """
    reached, following = rows["next_observation"][:-1], rows["observation"][1:]
    slack = tolerance * np.ptp(rows["observation"], axis=0) if tolerance else 0.0
    apart = (np.abs(reached - following) > slack).any(axis=1)
    apart[firsts(rows)[1:] - 1] = False
    return np.flatnonzero(apart)
