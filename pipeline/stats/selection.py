"""Choosing a setting on some runs, so that it can be reported on the others. Higher scores are better."""

import numpy as np

from pipeline.stats.intervals import BATCH_VALUES
from pipeline.stats.paired import Scores

RESAMPLES, TUNINGS = 1000, 300
"""How often the runs are resampled, for each setting's chances and for a comparison."""
TIE_BREAK = 1e-9
"""The weight of the mean score in a choice by another score, so that it only breaks ties."""


def split_runs(runs: int, selection_runs: int | None, settings: int) -> tuple[slice, slice]:
    """The runs that choose, and those that report. They overlap only if nothing can be held out."""
    if settings == 1 or runs == 1:
        return slice(0, runs), slice(0, runs)
    first = selection_runs or runs // 2
    return slice(0, first), slice(first, runs)


def run_curves(returns: np.ndarray) -> np.ndarray:
    """Mean returns (..., checkpoints) from (..., checkpoints, episodes).

    A checkpoint that was lost to divergence, or whose return is not finite, is -inf.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        curves = returns.mean(axis=-1)
    return np.where(np.isfinite(curves), curves, -np.inf)


def score_weights(count: int, rank_by: str = "mean", from_zero: bool = True) -> np.ndarray:
    """Each checkpoint's share in a score. Step 0, the untrained policy, has none.

    `from_zero` says whether the first checkpoint is at step 0, as it is but for imported curves.
    """
    last = {"mean": count - from_zero, "final": 1, "last_sixth": -(-count // 6)}[rank_by]
    return (np.arange(count) >= count - last) / last


def score(curves: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """One number from each curve along the last axis; by default, its mean after step 0.

    A run that lost any checkpoint after step 0 has failed, and scores -inf.
    """
    weights = score_weights(curves.shape[-1]) if weights is None else weights
    first = int(not weights[0])
    trained = curves[..., first:]
    sound = np.isfinite(trained).all(axis=-1, keepdims=True)
    scores = (np.where(sound, trained, 0) * weights[first:]).sum(axis=-1)
    return np.where(sound[..., 0], scores, -np.inf)


def ranking(scores: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
    """Settings from best to worst, by scores (settings, runs): fewest failed, then highest mean."""
    failed = np.isinf(scores)
    totals = np.where(failed, 0, scores / scores.shape[1]).sum(axis=1)
    return np.lexsort((tie_break, -totals, failed.sum(axis=1)))


def resamples(runs: int, count: int) -> np.ndarray:
    """(count, runs): how often each resample draws each run. All learners get the same ones."""
    return np.random.default_rng(0).multinomial(runs, np.full(runs, 1 / runs), count)


def resampled_choices(scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The setting that each of the `resamples` of scores (settings, runs) ranks first. Ties go first."""
    settings, runs = scores.shape
    batches = min(-(-settings * len(draws) // BATCH_VALUES), len(draws))
    chosen, failed = [], np.isinf(scores)
    sound = np.where(failed, 0, scores / runs)
    for counts in np.array_split(draws.astype(float), batches):
        totals = counts @ sound.T
        if failed.any():
            failures = counts @ failed.T
            totals[failures > failures.min(axis=1, keepdims=True)] = -np.inf
        chosen.append(totals.argmax(axis=1))
    return np.concatenate(chosen)


def choice_probabilities(scores: np.ndarray) -> np.ndarray:
    """How often each setting wins on resampled runs of scores (settings, runs)."""
    chosen = resampled_choices(scores, resamples(scores.shape[1], RESAMPLES))
    return np.bincount(chosen, minlength=len(scores)) / RESAMPLES


def out_of_bag(deciding: np.ndarray, scores: np.ndarray) -> Scores:
    """Tune again on resamples of the runs, so that each run can test the tunings that left it out.

    Both arguments are (settings, runs), with at least two runs, and the choice is by `deciding`.
    """
    runs = scores.shape[1]
    draws = resamples(runs, TUNINGS)
    return Scores(np.arange(runs), scores[resampled_choices(deciding, draws)].T, draws.T == 0)


def parameter_order(settings: np.ndarray) -> np.ndarray:
    """Each setting's place when sorted by its parameters, which no reordering of a config changes."""
    names = sorted(name for name in settings.dtype.names or () if settings[name].ndim == 1)
    return np.argsort(np.lexsort([settings[name] for name in reversed(names)]))


def applies(column: np.ndarray) -> np.ndarray:
    """Which settings have a value in a parameter's column, rather than NaN or empty text."""
    return column != "" if column.dtype.kind == "U" else ~np.isnan(column)


def slice_through(settings: np.ndarray, chosen: int, varied: str, swept: list[str]) -> np.ndarray:
    """The settings that equal the chosen one in every other parameter that applies to both."""
    inside = applies(settings[varied])
    for name in swept:
        column = settings[name]
        if name != varied and applies(column[[chosen]])[0]:
            inside &= (column == column[chosen]) | ~applies(column)
    return np.flatnonzero(inside)


def best_of_each(column: np.ndarray, ranked: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each value in a parameter's column, in order, the best-ranked of these settings."""
    ranked = ranked[np.isin(ranked, among)]
    ranked = ranked[applies(column[ranked])]
    return ranked[np.unique(column[ranked], return_index=True)[1]]


def sensitivity_slice(
    settings: np.ndarray, ranked: np.ndarray, varied: str, swept: list[str]
) -> np.ndarray:
    """A setting for each value of one parameter, with the others as in the best that has it."""
    best = ranked[applies(settings[varied][ranked]).argmax()]
    return best_of_each(settings[varied], ranked, slice_through(settings, best, varied, swept))
