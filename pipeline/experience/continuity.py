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


def differ(reached: np.ndarray, following: np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """Which pairs of observations differ by over `tolerance`, a share of each dimension's range."""
    if not (unequal := reached != following).any():
        return np.zeros(len(reached), bool)
    if tolerance:
        unequal = np.abs(reached - following) > tolerance * np.ptp(following, axis=0)
    return unequal.any(axis=1)


def unmarked_breaks(rows: np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """The rows that neither lead to the next nor end an episode."""
    broken = differ(rows["next_observation"][:-1], rows["observation"][1:], tolerance)
    return np.flatnonzero(broken & ~ends(rows)[:-1])
