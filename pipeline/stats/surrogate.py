"""A Gaussian process over a learner's settings, by which neighbours share their evidence."""

import functools
from typing import Any

import numpy as np
import xxhash

from pipeline.stats import selection

LENGTH = 2.0
"""The length scale of the Matern 3/2 kernel, in steps of the grid."""
MOST_STEPS = 15
"""A parameter with more values than this spans has them closer together."""
NOISE, OWN_VARIANCE = 2.0, 0.03
"""The variances of one run and of what no neighbour shares, over the variance between settings."""
MOST_NOISE = 16
"""The noise is at most this multiple of the variance that was seen between a setting's runs."""
WIDEST_GAP = 100
"""In scales. Scores that blow up without diverging would otherwise swamp the model."""


def coordinates(settings: np.ndarray) -> np.ndarray:
    """(settings, dimensions): a number's rank among its parameter's values, and one-hot names.

    Any set of settings will do, not only a full product. Different names are two lengths apart.
    """
    columns = [np.zeros((len(settings), 1))]
    for name in sorted(settings.dtype.names or ()):
        column = settings[name]
        if column.dtype.kind == "U":
            names, rank = np.unique(column, return_inverse=True)
            columns.append(np.eye(len(names))[rank] * LENGTH * 2**0.5)
            continue
        for numbers in column.reshape(len(column), -1).T:
            applies = selection.applies(numbers)
            values, rank = np.unique(numbers[applies], return_inverse=True)
            place = np.full(len(numbers), (len(values) - 1) / 2)
            place[applies] = rank
            columns.append(place[:, None] * min(MOST_STEPS / max(len(values) - 1, 1), 1))
    places = np.hstack(columns)
    return places[:, np.ptp(places, axis=0) > 0] if np.ptp(places, axis=0).any() else columns[0]


def lots(settings: np.ndarray) -> np.ndarray:
    """A pseudo-random number for each setting, from its parameters alone, whatever the grid."""
    drawn = np.zeros(len(settings), np.uint64)
    for name in settings.dtype.names or ():
        if settings[name].ndim == 1:
            values, which = np.unique(settings[name], return_inverse=True)
            texts = (f"{name}={value}".encode() for value in values.tolist())
            drawn ^= np.array(list(map(xxhash.xxh3_64_intdigest, texts)), np.uint64)[which]
    return drawn


def costs(scores: np.ndarray) -> np.ndarray:
    """1 + gap / scale, of each score's gap to the best in its run. NaN stays; -inf has the widest.

    They are the same for scores of any sign, offset and unit, and a run that is hard for all
    counts against none. The scale is the lower quartile of the first run's gaps, or less if the
    best few are far closer than that.
    """
    sound = np.isfinite(scores)
    best = np.where(sound, scores, -np.inf).max(axis=0)
    gaps = np.subtract(best / 2, scores / 2, out=np.full(scores.shape, np.nan), where=sound)
    first = np.sort(gaps[gaps[:, 0] > 0, 0])
    widest = gaps[sound].max(initial=0) or 1.0
    scale = min(first[len(first) // 4], 10 * float(first[:8][-1])) if len(first) else widest
    gaps = np.where(np.isinf(scores), widest * sound.any(axis=0), gaps)
    return 1 + np.minimum(gaps, WIDEST_GAP * float(scale)) / scale


def predict(places: np.ndarray, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The log of the mean cost that each `wanted` setting is expected to have, less a constant.

    `scores` is (settings, runs), and NaN where a cell has not run.
    """
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    tried = np.flatnonzero(~np.isnan(scores[:, 0]))
    cells = costs(scores[tried])
    runs, means = np.count_nonzero(~np.isnan(cells), axis=1), np.log(np.nanmean(cells, axis=1))
    noise = NOISE
    if (runs > 1).any() and means.var() > 0:
        within = (np.nanvar(np.log(cells), axis=1) * runs).sum() / (runs - 1).sum()
        noise = min(noise, MOST_NOISE * within / means.var())
    errors = noise / runs
    model = GaussianProcessRegressor(
        Matern(LENGTH, nu=1.5), alpha=OWN_VARIANCE + errors, optimizer=None
    )
    with _thread_pools().limit(limits=1):  # sums split among threads would round differently
        model.fit(places[tried], means - means.mean())
        expected = np.zeros(len(scores))
        expected[tried] = model.y_train_ - errors * model.alpha_  # with each one's own part
        if len(untried := np.setdiff1d(wanted, tried)):
            expected[untried] = model.predict(places[untried])
    return expected[wanted]


def nearest(places: np.ndarray, among: np.ndarray, leaders: np.ndarray, count: int) -> np.ndarray:
    """The `count` settings `among` these that lie closest to any of the `leaders`."""
    from scipy.spatial import KDTree

    if len(among) <= count:
        return among
    distances = KDTree(places[leaders]).query(places[among])[0]
    return np.sort(among[np.argsort(distances, kind="stable")[:count]])


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
