"""Choosing a setting on some runs, so that it can be reported on the others. Higher scores are better."""

import numpy as np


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


def score_weights(count: int, rank_by: str = "mean") -> np.ndarray:
    """Each checkpoint's share in a score. Step 0, the untrained policy, has none."""
    last = {"mean": count - 1, "final": 1, "last_sixth": -(-count // 6)}[rank_by]
    return (np.arange(count) >= count - last) / last


def score(curves: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """One number from each curve along the last axis; by default, its mean after step 0.

    A run that lost any checkpoint after step 0 has failed, and scores -inf.
    """
    weights = score_weights(curves.shape[-1]) if weights is None else weights
    trained = curves[..., 1:]
    sound = np.isfinite(trained).all(axis=-1, keepdims=True)
    scores = (np.where(sound, trained, 0) * weights[1:]).sum(axis=-1)
    return np.where(sound[..., 0], scores, -np.inf)


def ranking(scores: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
    """Settings from best to worst, by scores (settings, runs): fewest failed, then highest mean."""
    failed = np.isinf(scores)
    totals = np.where(failed, 0, scores / scores.shape[1]).sum(axis=1)
    return np.lexsort((tie_break, -totals, failed.sum(axis=1)))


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
