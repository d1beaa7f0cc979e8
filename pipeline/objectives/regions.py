"""Groups held-out observations into regions, within which `fqe` takes values to be constant."""

import numpy as np


def label(before: np.ndarray, after: np.ndarray, most: int, discrete: bool) -> np.ndarray:
    """The regions (2, rows) of each row's two observations, numbered from 0 without gaps.

    Each distinct observation is a region where they are discrete and repeat, or are few.
    """
    points = np.concatenate([before, after])
    distinct, labels = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) > max(most, discrete * len(before) // 2):
        labels = _boxes(points, len(before), most)
    return labels.reshape(2, -1)


def _boxes(points: np.ndarray, fitted: int, most: int) -> np.ndarray:
    """A k-d tree whose boxes hold about equal numbers of the first `fitted` points.

    A box is cut where it is widest, in standard deviations of all the points.
    """
    spread = points[:fitted].std(axis=0)
    spread[spread == 0] = 1
    labels, count, waiting = np.zeros(len(points), np.int64), 0, [(np.arange(len(points)), most)]
    while waiting:
        inside, boxes = waiting.pop()
        own = points[inside[inside < fitted]]
        widths = np.ptp(own, axis=0) / spread
        if boxes == 1 or not widths.any():
            labels[inside], count = count, count + 1
            continue
        dimension = widths.argmax()
        values = np.sort(own[:, dimension])
        threshold = min(
            values[len(values) * (boxes // 2) // boxes], values[values < values[-1]][-1]
        )
        share = np.searchsorted(values, threshold, "right") / len(values)
        lower = min(max(round(share * boxes), 1), boxes - 1)
        above = points[inside, dimension] > threshold
        waiting += [(inside[~above], lower), (inside[above], boxes - lower)]
    return labels
