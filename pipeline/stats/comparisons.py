"""Which learner is better, and how sure that is. Runs of one number share their random draws."""

import bisect
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pipeline.stats import intervals

POWER = 0.8
MOST_RUNS = 10_000
RESAMPLES = 1000


class Comparison(NamedTuple):
    objective: str
    first: str
    second: str
    runs: int
    """The reporting runs that both have."""
    difference: float
    """First minus second, which is never negative. Its interval is for this pair alone."""
    low: float
    high: float
    p: float
    p_holm: float
    decided: bool
    improvement: float
    """The probability that a run of the first beats a run of the second; a tie counts half."""
    more_runs: float
    """Further reporting runs to decide a difference of this size; inf if none would do."""


def compare(
    scores: Mapping[str, Mapping[str, Mapping[int, float]]],
    method: str = "t",
    confidence: float = 0.95,
) -> list[Comparison]:
    """All pairs of learners from `scores[objective][learner][run]`, as one family of tests."""
    names: list[tuple[str, str, str]] = []
    samples = []
    for objective, learners in scores.items():
        for labels in itertools.combinations(learners, 2):
            shared = sorted(learners[labels[0]].keys() & learners[labels[1]].keys())
            pair = np.array([[learners[label][run] for run in shared] for label in labels])
            order = -1 if (pair[0] - pair[1]).mean() < 0 else 1
            names.append((objective, labels[::order][0], labels[::order][1]))
            samples.append(pair[::order])
    differences = [first - second for first, second in samples]
    p, ends = np.ones(len(names)), np.zeros((3, len(names)))
    # Enough resamples for the smallest p to survive the adjustment.
    alpha = 1 - confidence
    resamples = int(np.clip(20 * len(names) / alpha, 10_000, 200_000))
    for runs in set(map(len, differences)):
        alike = [index for index, values in enumerate(differences) if len(values) == runs]
        block = np.array([differences[index] for index in alike])
        p[alike] = sign_flip_test(block, resamples)
        ends[:, alike] = intervals.estimate(block.T, method, confidence)
    adjusted, found = holm(p), []
    # Lopsided differences can pass the test though their mean is in doubt, hence the interval.
    settled = (adjusted <= alpha) & (ends[1] > 0)
    level = alpha / max(int(np.count_nonzero(~settled)), 1)
    for index, values in enumerate(differences):
        decided = bool(settled[index])
        mean, low, high = ends[:, index]
        found.append(
            Comparison(
                *names[index], len(values), mean, low, high, p[index], adjusted[index],
                decided, improvement(*samples[index]),
                0 if decided else runs_needed(values, level) - len(values),
            )
        )  # fmt: skip
    return found


def sign_flip_test(differences: np.ndarray, resamples: int = 10_000) -> np.ndarray:
    """Two-sided p for each row of (pairs, runs); exact if the sign patterns are few enough."""
    from scipy import stats

    if differences.shape[1] < 2:
        return np.ones(len(differences))
    known = np.isfinite(differences).all(axis=1, keepdims=True)
    return stats.permutation_test(
        (np.where(known, differences, 0),), np.mean, permutation_type="samples", axis=1,
        n_resamples=resamples, batch=max(intervals.BATCH_VALUES // differences.size, 1),
        rng=np.random.default_rng(0),
    ).pvalue  # fmt: skip


def holm(p: np.ndarray) -> np.ndarray:
    """The i-th smallest of m is multiplied by m + 1 - i, and none falls below a smaller one."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def improvement(first: np.ndarray, second: np.ndarray) -> float:
    from scipy import stats

    wins = stats.mannwhitneyu(first, second, method="asymptotic").statistic
    return float(wins / (len(first) * len(second)))


def runs_needed(differences: np.ndarray, level: float) -> float:
    """The runs in all at which a paired t test would find this effect four times in five.

    That is always more than there are, and enough for a sign-flip test to reach the level.
    """
    from scipy import stats

    if len(differences) < 2 or not np.isfinite(differences).all():
        return np.nan
    mean, spread = abs(differences.mean()), differences.std(ddof=1)
    if mean == 0:
        return np.inf
    effect = mean / max(spread, mean / 10)

    def enough(runs: int) -> bool:
        critical = stats.t.isf(level / 2, runs - 1)
        return not stats.nct.sf(critical, runs - 1, effect * runs**0.5) < POWER

    counts = range(max(len(differences) + 1, int(np.ceil(np.log2(2 / level)))), MOST_RUNS + 1)
    found = bisect.bisect_left(counts, True, key=enough)
    return counts[found] if found < len(counts) else np.inf


def chance_of_choice(scores: np.ndarray, diverged: np.ndarray) -> np.ndarray:
    """How often each setting wins on resampled runs. Both are (settings, runs); ties go first."""
    settings, runs = scores.shape
    draws = np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)
    batches = min(-(-settings * RESAMPLES // intervals.BATCH_VALUES), RESAMPLES)
    wins, failed = np.zeros(settings), diverged.astype(float)
    for counts in np.array_split(draws.astype(float), batches):
        failures = counts @ failed.T
        soundest = failures == failures.min(axis=1, keepdims=True)
        np.add.at(wins, np.where(soundest, counts @ scores.T, -np.inf).argmax(axis=1), 1)
    return wins / RESAMPLES
