"""Choosing a setting on some runs, so that it can be reported on the others."""

import numpy as np


def split_runs(runs: int, selection_runs: int | None, settings: int) -> tuple[slice, slice]:
    """The runs that choose, and those that report. They overlap only if nothing can be held out."""
    if settings == 1 or runs == 1:
        return slice(0, runs), slice(0, runs)
    first = selection_runs or runs // 2
    return slice(0, first), slice(first, runs)


def run_curves(returns: np.ndarray) -> np.ndarray:
    """Mean returns (settings, runs, checkpoints) from (settings, runs, checkpoints, episodes).

    A checkpoint lost to divergence scores the lowest episode return of its setting in these runs.
    """
    curves = returns.mean(axis=3)
    lowest = np.fmin.reduce(returns, axis=(1, 2, 3))
    return np.where(np.isnan(curves), lowest[:, None, None], curves)


def score(curves: np.ndarray, rank_by: str = "mean") -> np.ndarray:
    """One number from each curve along the last axis."""
    count = curves.shape[-1]
    last = {"mean": count, "final": 1, "last_sixth": -(-count // 6)}[rank_by]
    return curves[..., -last:].mean(axis=-1)


def ranking(diverged: np.ndarray, scores: np.ndarray, tie_break: np.ndarray) -> np.ndarray:
    """Settings from best to worst: fewest diverged runs, then highest score."""
    return np.lexsort((tie_break, -scores, diverged))


def parameter_order(settings: np.ndarray) -> np.ndarray:
    """Each setting's place when sorted by its parameters, which no reordering of a config changes."""
    names = sorted(name for name in settings.dtype.names or () if settings[name].ndim == 1)
    return np.argsort(np.lexsort([settings[name] for name in reversed(names)]))


def applies(column: np.ndarray) -> np.ndarray:
    """Where a parameter applies."""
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


def swept_in(sweep: dict[str, list[object]]) -> list[str]:
    return [name for name, values in sweep.items() if len(values) > 1]
