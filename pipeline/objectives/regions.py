"""Groups held-out observations into regions, within which `fqe` takes values to be constant."""

import heapq
import itertools
from typing import Any

import numpy as np

ROWS_PER_PAIR = 25
MOST_PAIRS = 2**22
PROBES = 16
WIDE = 4
REPEATS = 10


def label(
    before: np.ndarray, after: np.ndarray, most: int, discrete: bool
) -> tuple[np.ndarray, bool]:
    """The regions of the observations `before` and then `after`, numbered from 0 without gaps.

    Also whether each distinct observation is a region, as it is where they repeat or are few.
    """
    points, labels = distinct(np.concatenate([before, after]))
    exact = len(points) <= max(most, len(before) // (2 if discrete else REPEATS))
    return (labels if exact else _boxes(before, after, most)), exact


def distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique(points, axis=0, return_inverse=True)`, in another order and far sooner."""
    packed = np.ascontiguousarray(points + 0.0).view(f"V{points[0].nbytes}").ravel()
    _, first, inverse = np.unique(
        packed if points.shape[1] > 1 else points[:, 0], return_index=True, return_inverse=True
    )
    return points[first], inverse


def probes(points: np.ndarray, labels: np.ndarray, count: int) -> tuple[np.ndarray, Any]:
    """Evenly spaced points of each region, which stand for it.

    Also a sparse matrix (regions, probes) that averages over each region's.
    """
    from scipy import sparse

    order, totals = np.argsort(labels, kind="stable"), np.bincount(labels, minlength=count)
    marks = (2 * np.arange(PROBES) + 1) * totals[:, None] // (2 * PROBES)
    picked = order[(marks + (totals.cumsum() - totals)[:, None])[totals > 0].ravel()]
    found, probe = distinct(points[picked])
    shares = (np.full(len(picked), 1 / PROBES), (labels[picked], probe))
    return found, sparse.csr_array(shares, shape=(count, len(found)))


def thin(points: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Which regions hold so few points for their size that they are far wider than the median."""
    low, high = (np.full((count, points.shape[1]), bound) for bound in (np.inf, -np.inf))
    np.minimum.at(low, labels, points)
    np.maximum.at(high, labels, points)
    widths = (np.maximum(high - low, 0) / _unit(points)).max(axis=1)
    return widths > WIDE * np.median(widths)


def _unit(points: np.ndarray) -> np.ndarray:
    spread = points.std(axis=0)
    return np.where(spread > 0, spread, 1)


def _boxes(before: np.ndarray, after: np.ndarray, most: int) -> np.ndarray:
    """Nodes of a k-d tree: the fullest is halved where it is widest, in standard deviations.

    A point of `after` joins the box of the nearest point of `before`.
    """
    from scipy.spatial import cKDTree

    unit = _unit(before)
    tree = cKDTree(before / unit, leafsize=max(len(before) // (4 * most), 1))
    order = itertools.count()
    halvable = [(0, next(order), tree.tree)]
    leaves: list[Any] = []
    while halvable and len(halvable) + len(leaves) < most:
        node = heapq.heappop(halvable)[-1]
        if node.lesser is None:
            leaves.append(node)
            continue
        for half in (node.lesser, node.greater):
            heapq.heappush(halvable, (-half.children, next(order), half))
    labels = np.zeros(len(before), np.int64)
    for number, node in enumerate([*leaves, *(entry[-1] for entry in halvable)]):
        labels[tree.indices[node.start_idx : node.end_idx]] = number
    return np.r_[labels, labels[tree.query(after / unit)[1]]]
