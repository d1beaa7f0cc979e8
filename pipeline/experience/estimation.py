"""Estimates the behaviour behind a log: each action's frequency in each region of observations."""

from collections.abc import Callable, Iterator

import numpy as np

SAMPLE_BYTES = 2**24
REPEATS = 10
FEWEST_ROWS = 20


def with_estimates(read: Callable[[], Iterator[np.ndarray]], actions: int) -> Iterator[np.ndarray]:
    """The rows of `read`, with probabilities. The first rows shape the regions; all are counted."""
    sample, size = [], 0
    for rows in read():
        sample.append(rows[: -(-(SAMPLE_BYTES - size) // rows.itemsize)])
        if (size := size + rows.nbytes) >= SAMPLE_BYTES:
            break
    regions = Regions(*(np.concatenate([r[f] for r in sample]) for f in ("observation", "action")))
    counts = np.zeros((len(regions.threshold), actions), np.int32)
    for rows in read():
        np.add.at(counts, (regions.of(rows["observation"]), rows["action"]), 1)
    totals = counts.sum(axis=1)
    for rows in read():
        region = regions.of(rows["observation"])
        rows["behaviour_probability"] = counts[region, rows["action"]] / totals[region]
        yield rows


class Regions:
    """The leaves of a decision tree.

    Where observations repeat, as discrete states do, each gets a leaf. Otherwise a region is cut
    where that raises the actions' likelihood most, while the gain is more than chance would
    give, so a behaviour that ignores the state keeps a single leaf.
    """

    def __init__(self, observations: np.ndarray, actions: np.ndarray) -> None:
        tabular = REPEATS * len(np.unique(observations, axis=0)) <= len(observations)
        waiting, nodes = [np.arange(len(actions))], []
        for node, inside in enumerate(waiting):
            points = observations[inside]
            cut = _middle(points) if tabular else _likeliest(points, actions[inside])
            nodes.append((*cut, len(waiting)) if cut else (0, np.inf, node))
            if cut:
                above = points[:, cut[0]] > cut[1]
                waiting += [inside[~above], inside[above]]
            waiting[node] = inside[:0].copy()
        self.dimension, self.threshold, self.below = map(np.array, zip(*nodes, strict=True))

    def of(self, observations: np.ndarray) -> np.ndarray:
        rows, node = np.arange(len(observations)), np.zeros(len(observations), np.int64)
        while (self.below[node] != node).any():
            above = observations[rows, self.dimension[node]] > self.threshold[node]
            node = self.below[node] + above
        return node


def _middle(points: np.ndarray) -> tuple[int, float] | None:
    dimension = int(np.ptp(points, axis=0).argmax())
    values = np.unique(points[:, dimension])
    return (dimension, values[len(values) // 2 - 1]) if len(values) > 1 else None


def _likeliest(points: np.ndarray, actions: np.ndarray) -> tuple[int, float] | None:
    # Akaike's price for the new probabilities, and the log of how many cuts there are to try.
    best, cut = len(np.unique(actions)) - 1 + np.log(points.size), None
    for dimension in range(points.shape[1] if len(points) >= 2 * FEWEST_ROWS else 0):
        order = np.argsort(points[:, dimension], kind="stable")
        values, taken = points[order, dimension], actions[order]
        below, above = _likelihoods(taken), _likelihoods(taken[::-1])[::-1]
        gain = np.where(values[:-1] < values[1:], below[:-1] + above[1:] - below[-1], 0)
        gain[: FEWEST_ROWS - 1] = gain[1 - FEWEST_ROWS :] = 0
        if gain.max() > best:
            best, cut = gain.max(), (dimension, values[gain.argmax()])
    return cut


def _likelihoods(actions: np.ndarray) -> np.ndarray:
    """For each prefix, the sum over actions of count log(count / length)."""
    order, earlier = np.argsort(actions, kind="stable"), np.empty_like(actions)
    earlier[order] = np.arange(len(actions)) - np.searchsorted(actions[order], actions[order])
    counts = np.arange(len(actions) + 1)
    n_log_n = counts * np.log(np.maximum(counts, 1))
    return np.diff(n_log_n)[earlier].cumsum() - n_log_n[1:]
