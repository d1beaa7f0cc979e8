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
    counts = np.zeros((regions.count, actions), np.int32)
    for rows in read():
        np.add.at(counts, (regions.of(rows["observation"]), rows["action"]), 1)
    totals = counts.sum(axis=1)
    for rows in read():
        region = regions.of(rows["observation"])
        rows["behaviour_probability"] = counts[region, rows["action"]] / totals[region]
        yield rows


class Regions:
    """Where observations repeat, as discrete states do, each is a region.

    Otherwise regions are the leaves of a decision tree. A leaf is cut while that raises the
    actions' likelihood by more than chance would, so a behaviour that ignores the state keeps one.
    """

    def __init__(self, observations: np.ndarray, actions: np.ndarray) -> None:
        distinct = np.unique(observations, axis=0)
        # scikit-learn rounds to float32, which would merge values that lie far from 0.
        self.centre, self.unit = distinct.mean(axis=0), np.ptp(distinct, axis=0)
        self.unit[self.unit == 0] = 1
        self.find: Callable[[np.ndarray], np.ndarray]
        if REPEATS * len(distinct) <= len(observations):
            from scipy.spatial import KDTree

            nearest = KDTree(self.scaled(distinct)).query
            self.count, self.find = len(distinct), lambda points: nearest(points)[1]
            return
        from sklearn.tree import DecisionTreeClassifier

        # Akaike's price for the new probabilities, and the log of how many cuts there are to try.
        nats = len(np.unique(actions)) - 1 + np.log(observations.size)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=FEWEST_ROWS,
            min_impurity_decrease=nats / np.log(2) / len(actions),
            random_state=0,
        ).fit(self.scaled(observations), actions)
        self.count, self.find = tree.tree_.node_count, tree.apply

    def scaled(self, observations: np.ndarray) -> np.ndarray:
        return (observations - self.centre) / self.unit

    def of(self, observations: np.ndarray) -> np.ndarray:
        """Each observation's region, from 0 to below `count`."""
        return self.find(self.scaled(observations))
