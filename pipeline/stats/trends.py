"""Trends: scores that rise where a parameter's values end, and curves that fall without bound.

Higher scores are better.
"""

import numpy as np

from pipeline.stats import paired, selection

SLICES = 3
GAIN_UPWARDS, GAIN_DOWNWARDS, LARGEST_GAIN = 0.03, 0.025, 0.5
"""As shares of the score's size. One run's gain is capped, so that no collapse decides alone."""
STRICT, LENIENT = 0.005, 0.1
"""Levels of one-sided t tests."""
LEADERS, NEAR, FEWEST_SAMPLES = 5, 1 / 5, 16
"""Five samples at random lie this near to a given end, on average, once in 5! = 120 times."""
BEYOND_DOUBT, STILL_GROWING = 1e4, 1.2
"""A cost of the first multiple of its start needs no trend. The second is from quarter to quarter."""


def unbounded(curves: np.ndarray, factor: float) -> np.ndarray:
    """Which of the curves (runs, checkpoints) stay finite, yet get worse without sign of a bound.

    Such a curve ends at a cost over `factor` times the size of its start, and the worst cost in each
    quarter of it is above the last. A start that is 0 or unknown gives way to the next checkpoint.
    """
    curves = curves[:, 1:] if np.isnan(curves[:, 0]).any() and curves.shape[1] > 1 else curves
    costs = -np.where(np.isfinite(curves).all(axis=1, keepdims=True), curves, 0)
    start = np.abs(np.where(costs[:, 0] == 0, costs[:, :2][:, -1], costs[:, 0]))
    quarters = np.array_split(costs, min(costs.shape[1], 4), axis=1)
    peaks = np.array([quarter.max(axis=1) for quarter in quarters])
    rising = (peaks[1:] / STILL_GROWING > peaks[:-1]).all(axis=0) & (len(peaks) > 2)
    return (start > 0) & (costs[:, -1] / np.where(rising, factor, BEYOND_DOUBT) > start)


def crowded_end(shares: np.ndarray, scores: np.ndarray) -> bool | None:
    """The end of a range that the best samples crowd: True is upper, None neither.

    `shares` is each sample's place in the range, from 0 to 1, and `scores` is (samples, runs). Both
    go from the best sample to the worst. The leaders must really lead, since ties sort by value.
    """
    if len(shares) < FEWEST_SAMPLES:
        return None
    last, middle = scores[LEADERS - 1], scores[len(scores) // 2]
    shared = ~np.isnan(last) & ~np.isnan(middle)
    if not last[shared].sum() > middle[shared].sum():
        return None
    for upwards, distances in ((True, 1 - shares), (False, shares)):
        if distances[:LEADERS].mean() < NEAR and distances[0] < 0.75 * NEAR:
            return upwards
    return None


def rising_edge(
    settings: np.ndarray, scores: np.ndarray, chosen: int, varied: str, swept: list[str]
) -> bool | None:
    """The edge of a parameter that scores (settings, runs) rise into: True is upper, None neither.

    The chosen setting must be at that edge, or else second lowest of three values or more.
    """
    having = selection.applies(settings[varied])
    values = np.unique(settings[varied][having])
    if len(values) < 2 or scores.shape[1] < 2 or not having[chosen]:
        return None
    slices = np.zeros(np.count_nonzero(having), np.int64)
    for name in (name for name in swept if name != varied):
        column = np.nan_to_num(settings[name][having], nan=np.inf)
        codes = np.unique(column, axis=0, return_inverse=True)[1]
        slices = np.unique(slices * (codes.max() + 1) + codes, return_inverse=True)[1]
    table = np.full((len(values), slices.max() + 1, scores.shape[1]), np.nan)
    table[np.searchsorted(values, settings[varied][having]), slices] = scores[having]
    place = np.searchsorted(values, settings[varied][chosen])
    upwards = bool(place == len(values) - 1)
    if (upwards or place <= 1) and rises(table[-3:] if upwards else table[2::-1], upwards):
        return upwards
    return None


def rises(table: np.ndarray, upwards: bool) -> bool:
    """From the scores (values, slices, runs) of the last two or three values, the edge last.

    A slice fixes the other parameters. Paired gains are averaged over the best few slices, and the
    edge must gain a few percent on its neighbour. The test is strict upwards, because large step
    sizes look good until a rare collapse shows. For the same reason it is lenient downwards, where
    it compares the edge with the value two places in.
    """
    from scipy import special

    table = table[:, ~np.isnan(table).any(axis=(0, 2))]
    if not table.size:
        return False
    ends = np.concatenate(table[-2:], axis=1)
    table = table[:, selection.ranking(ends, np.arange(len(ends)))[:SLICES]]
    sizes = np.abs(table[-1][np.isfinite(table[-1])])
    if not sizes.size:
        return False
    size = np.median(sizes) or np.abs(table[np.isfinite(table)]).mean() or 1.0
    gains = np.clip(paired.differences(table[-1], table[:-1]) / size, -LARGEST_GAIN, LARGEST_GAIN)
    gains = gains.mean(axis=1)
    tested, level = (gains[-1], STRICT) if upwards or len(gains) == 1 else (gains[0], LENIENT)
    error = tested.std(ddof=1) / len(tested) ** 0.5
    critical = special.stdtrit(len(tested) - 1, 1 - level)
    least = GAIN_UPWARDS if upwards else GAIN_DOWNWARDS
    return bool(gains[-1].mean() > least and tested.mean() > critical * error)
