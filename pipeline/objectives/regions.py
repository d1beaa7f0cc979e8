"""Groups held-out observations into regions, within which `fqe` takes values to be constant."""

import numpy as np

WIDE = 4


def label(before: np.ndarray, after: np.ndarray, most: int, discrete: bool) -> np.ndarray:
    """The regions (2, rows) of each row's two observations, numbered from 0 without gaps.

    Each distinct observation is a region where they are discrete and repeat, or are few.
    """
    points = np.concatenate([before, after])
    distinct, labels = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) > max(most, discrete * len(before) // 2):
        labels = _boxes(points, len(before), most)
    return labels.reshape(2, -1)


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


def _boxes(points: np.ndarray, fitted: int, most: int) -> np.ndarray:
    """A k-d tree whose boxes hold about equal numbers of the first `fitted` points.

    A box is cut where it is widest, in standard deviations of all the points.
    """
    spread = _unit(points[:fitted])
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
