"""One setting for several experiments, on a scale that they share. Higher scores are better.

The scale is that of Jordan et al. (2020), and the sensitivity that of Adkins, Bowling and White (2024).
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.stats import intervals, paired, selection


def scaled(scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each score as the share of all learners' scores that it beats, with a tie counting half.

    No outlier can stretch this scale, and a failed run lies at its bottom.
    """
    ordered = np.sort(np.concatenate([own.ravel() for own in scores.values()]))
    return {
        label: (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / (2 * len(ordered))
        for label, own in scores.items()
    }


def performance(scores: Sequence[np.ndarray], confidence: float) -> intervals.Estimate:
    """The mean over experiments of each one's mean scaled score (runs,), with a t interval."""
    from scipy import special

    value, runs = np.mean([own.mean() for own in scores]), min(map(len, scores))
    if runs < 2:
        return intervals.Estimate(value, value * np.nan, value * np.nan)
    error = sum(own.var(ddof=1) / len(own) for own in scores) ** 0.5 / len(scores)
    half = special.stdtrit(runs - 1, (1 + confidence) / 2) * error
    return intervals.Estimate(value, np.maximum(value - half, 0), np.minimum(value + half, 1))


class Retuned(NamedTuple):
    """A learner's shared setting, chosen again on each resample of the runs."""

    scores: np.ndarray
    """(experiments, runs, tunings)"""
    unseen: np.ndarray
    """(runs, tunings): whether the setting was chosen without that run."""


def retuned(merits: np.ndarray, scores: np.ndarray) -> Retuned:
    """From scaled `merits` and plain `scores`, both (experiments, settings, runs)."""
    if min(scores.shape[1:]) == 1:
        return Retuned(scores[:, 0, :, None], np.ones((scores.shape[2], 1), bool))
    tuned = [selection.out_of_bag(merits.mean(axis=0), own) for own in scores]
    return Retuned(np.array([own.values for own in tuned]), tuned[0].unseen)


def test(first: Retuned, second: Retuned) -> paired.Test:
    """Tests the share of paired runs that the first wins, less the share that it loses.

    Each experiment has an equal part in that, whatever the size of its differences. The runs of one
    number count as one, since experiments share their seed.
    """
    leads = np.sign(paired.differences(first.scores, second.scores)).mean(axis=0)
    return paired.Test(leads, first.unseen & second.unseen, "mean")
