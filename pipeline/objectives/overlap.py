"""How much of a policy's probability lies beyond the support of the behaviour that made a log.

No estimate from that log can tell what the policy would earn there.
"""

from collections.abc import Callable

import numpy as np

from pipeline.objectives import regions
from pipeline.policies.distributions import Distribution, LocationScale

ACCOUNTED = 0.98
ROWS_PER_UNSEEN_ACTION = 20
ROWS_PER_RANGE = 200
NEIGHBOURS = 10
WIDEST_GAP, USUAL_GAP = 3, 5
"""A gap between actions counts if it is three times the fifth widest, as rounding never makes it."""
SURE_ERRORS, ROUNDED_RATIO = 4, 0.025

Table = Callable[[np.ndarray], np.ndarray]
"""From observations to one policy's distribution at each, as `Family.table`."""


def unsupported(rows: np.ndarray, labels: np.ndarray, size: int, actions: int) -> np.ndarray:
    """(size, actions): the discrete actions that the behaviour never takes in each region.

    `labels` has each row's region. An action may lack rows by chance, so it counts only where the
    logged probabilities of the others add up to 1. Where those are not known, and over the whole
    log, it counts if there are 20 rows for each action.
    """
    pair, logged = labels * actions + rows["action"], rows["behaviour_probability"]
    counts = np.bincount(pair, minlength=size * actions).reshape(size, actions)
    plenty = ROWS_PER_UNSEEN_ACTION * actions
    if np.isnan(logged[0]):
        complete = counts.sum(axis=1) >= plenty
    else:
        least = np.ones(size * actions)
        np.minimum.at(least, pair, logged)
        complete = (least.reshape(size, actions) * (counts > 0)).sum(axis=1) >= ACCOUNTED
    return (counts == 0) & (complete[:, None] | ~counts.any(axis=0) & (len(rows) >= plenty))


def shortfall(ratios: np.ndarray) -> float:
    """The share of the policy that is surely missing, by these ratios pi / b.

    Their expectation is the policy's probability within the behaviour's support.
    """
    lack = 1 - ratios.mean() - SURE_ERRORS * ratios.std() / len(ratios) ** 0.5
    return float(lack) if lack > ROUNDED_RATIO and len(ratios) >= ROWS_PER_RANGE else 0.0


class Overlap:
    """The support of the behaviour behind some rows, region by region."""

    def __init__(self, rows: np.ndarray, discrete_states: bool, distribution: Distribution) -> None:
        seen, self.distribution = rows["observation"], distribution
        continuous, actions = isinstance(distribution, LocationScale), distribution.size
        most = len(rows) // (ROWS_PER_RANGE if continuous else regions.ROWS_PER_PAIR * actions) + 1
        self.labels = np.zeros(len(rows), np.int64)
        # Regions would tell nothing if the probabilities of all actions but one cannot add up to 1.
        if continuous or rows["behaviour_probability"].max() * (actions - 1) >= ACCOUNTED:
            labels = regions.label(seen, seen[:1], most, discrete_states)[0][: len(rows)]
            if (labels.max() + 1) * actions <= regions.MOST_PAIRS:
                self.labels = labels
        self.size = size = self.labels.max() + 1
        self.probes, self.average = regions.probes(seen, self.labels, size)
        if continuous:
            self.ranges = [_Ranges(rows["action"], own) for own in (self.labels, 0 * self.labels)]
        else:
            self.unsupported = unsupported(rows, self.labels, size, actions)

    def missing(self, table: Table, ratios: np.ndarray) -> np.ndarray:
        """For each row, the policy's chance of an action beyond the support in the row's region.

        `ratios` are the rows' pi / b.
        """
        if not isinstance(distribution := self.distribution, LocationScale):
            if not self.unsupported.any():
                return np.zeros(len(ratios))
            return (self.average @ table(self.probes) * self.unsupported).sum(axis=1)[self.labels]
        weights = self.average.tocoo()
        pi, region = table(self.probes)[weights.col], weights.row
        shares = np.bincount(self.labels) / len(ratios)
        found = []
        for ranges, own in zip(self.ranges, (region, 0 * region), strict=True):
            low, high = (
                np.stack([distribution.below(pi, bound) for bound in bounds[:, own]])
                for bounds in (ranges.low, ranges.high)
            )
            # (3, probes, dimensions): the policy's chance of each empty stretch
            chance = high - low
            weight = weights.data * (1 if ranges is self.ranges[0] else shares[region])
            mean = np.zeros(ranges.low.shape)
            np.add.at(mean.swapaxes(0, 1), own, chance.swapaxes(0, 1) * weight[:, None, None])
            empty = mean > ranges.carried(ratios)
            within = (1 - (chance * empty[:, own]).sum(axis=0)).prod(axis=1)
            found.append(np.bincount(region, (1 - within) * weights.data, self.size))
        return np.maximum(*found)[self.labels]


class _Ranges:
    """For each region and dimension, three stretches that hold no logged continuous action.

    They lie below the least action, above the greatest, and in the widest gap between
    two. Every sample leaves such stretches. One lies beyond the support only if the policy has
    more probability in it than the ten nearest rows carry, which a thinning tail does not bring
    about. `low` and `high` are (3, regions, dimensions).
    """

    def __init__(self, actions: np.ndarray, labels: np.ndarray) -> None:
        self.counts = counts = np.bincount(labels)
        shape = (3, len(counts), actions.shape[1])
        self.low, self.high = np.zeros(shape), np.zeros(shape)
        self.nearest = np.zeros((*shape, NEIGHBOURS), np.int64)
        groups = np.split(np.argsort(labels, kind="stable"), counts.cumsum()[:-1])
        for region in np.flatnonzero(counts >= 2 * NEIGHBOURS):
            for d in range(actions.shape[1]):
                order = groups[region][np.argsort(actions[groups[region], d])]
                values = actions[order, d]
                gaps = np.diff(values)
                widest, usual = gaps.argmax(), np.partition(gaps, -USUAL_GAP)[-USUAL_GAP]
                across = widest + (gaps[widest] > WIDEST_GAP * usual)
                self.low[:, region, d] = -np.inf, values[-1], values[widest]
                self.high[:, region, d] = values[0], np.inf, values[across]
                first = np.clip(widest + 1 - NEIGHBOURS // 2, 0, len(order) - NEIGHBOURS)
                starts = np.array([0, len(order) - NEIGHBOURS, first])
                self.nearest[:, region, d] = order[starts[:, None] + np.arange(NEIGHBOURS)]

    def carried(self, ratios: np.ndarray) -> np.ndarray:
        """The policy's probability that the rows nearest to each stretch stand for."""
        return ratios[self.nearest].sum(axis=-1) / self.counts[:, None]
