"""Successive halving over the selection runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.stats import selection

ELIMINATION = 3
"""One setting in this many goes on to the next round, which doubles the runs."""
FEWEST_SURVIVORS = 4
LIGHT_CHECKPOINTS, LIGHT_SAMPLES = 11, 10

Measure = Callable[[np.ndarray, range], tuple[Mapping[str, np.ndarray], np.ndarray]]
"""From settings and runs to each objective's returns (settings, runs, checkpoints, episodes), and
whether each cell diverged."""


class Standings(NamedTuple):
    depth: np.ndarray
    """(settings,): on how many of the selection runs each setting ran."""
    ranking: dict[str, np.ndarray]
    """Settings from best to worst: by the round reached, then as in that round."""
    scores: dict[str, np.ndarray]
    """(settings, selection runs), NaN where out of this objective's race, and -inf where failed."""


def rounds(settings: int, selection_runs: int) -> list[tuple[int, int]]:
    """How many settings each objective takes into each round, and the runs that they have by then."""
    plan = [(settings, 1)]
    while plan[-1][1] < selection_runs:
        alive, runs = plan[-1]
        alive = max(-(-alive // ELIMINATION), min(alive, FEWEST_SURVIVORS))
        plan.append((alive, min(2 * runs, selection_runs)))
    return plan


def light_checkpoints(count: int) -> np.ndarray:
    """From the first to the last, and densest early on, where fast learners differ."""
    if count <= LIGHT_CHECKPOINTS:
        return np.arange(count)
    skipped = (count - LIGHT_CHECKPOINTS) * np.linspace(0, 1, LIGHT_CHECKPOINTS) ** 3
    return np.arange(LIGHT_CHECKPOINTS) + skipped.round().astype(np.int64)


def light_weights(count: int, rank_by: str) -> np.ndarray:
    """Each light checkpoint's share in the score, were the curve straight between them."""
    trained = light_checkpoints(count)[1:]
    hats = [np.interp(np.arange(count), trained, unit) for unit in np.eye(len(trained))]
    return np.r_[0, hats @ selection.score_weights(count, rank_by)]


def race(
    measure: Measure,
    objectives: Sequence[str],
    tie_break: np.ndarray,
    selection_runs: int,
    weights: np.ndarray,
) -> Standings:
    """Each objective holds a race of its own, so adding one changes no other's winner.

    `weights` make one score of the checkpoints that `measure` gives.
    """
    count = len(tie_break)
    standings = Standings(
        np.zeros(count, np.int64),
        {name: np.arange(count) for name in objectives},
        {name: np.full((count, selection_runs), np.nan) for name in objectives},
    )
    for alive, runs in rounds(count, selection_runs):
        field = np.unique([ranking[:alive] for ranking in standings.ranking.values()])
        returns, diverged = measure(field, range(runs))
        standings.depth[field] = runs
        for name, ranking in standings.ranking.items():
            own = ranking[:alive]
            at = np.searchsorted(field, own)
            scores = selection.score(selection.run_curves(returns[name][at]), weights)
            scores[diverged[at]] = -np.inf
            standings.scores[name][own, :runs] = scores
            order = selection.ranking(scores, tie_break[own])
            ranking[:alive] = own[order]
    return standings
