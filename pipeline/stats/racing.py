"""Successive halving over the selection runs, guided by a model of the scores over the grid."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.stats import selection, surrogate

ELIMINATION = 3
"""One setting in this many goes on to the next round, which doubles the runs."""
FEWEST_SURVIVORS = 8
LARGEST_SAMPLE, SCOUTING_ROUNDS = 768, 3
LEADERS, CANDIDATES = 64, 2048
"""The model is asked about this many untried settings: those nearest to the leaders."""
CLEAR_SHARE = 0.9
"""A finalist that loses this share of the runs to the best by mean cannot win by its neighbours."""
LIGHT_CHECKPOINTS, LIGHT_SAMPLES = 11, 10

Measure = Callable[[np.ndarray, int], Mapping[str, np.ndarray]]
"""From sorted settings and a number of runs to each objective's scores (settings, runs). Higher is
better, and a cell that failed has -inf."""


class Standings(NamedTuple):
    """The end of one objective's race."""

    ranking: np.ndarray
    """Settings from best to worst: by the runs that they reached, then as in that round."""
    scores: np.ndarray
    """(settings, selection runs), NaN where out of this race, and -inf where failed."""


def rounds(settings: int, selection_runs: int) -> list[tuple[int, int]]:
    """How many settings each objective takes into each round, and the runs that they have by then.

    Rounds of one run try new settings: all of them, or a sample and then as many again near the best.
    """
    sample = min(8 * math.isqrt(settings), LARGEST_SAMPLE)
    plan = [(settings, 1)]
    if settings > 2 * sample:
        plan = [(sample, 1)] + [(sample // SCOUTING_ROUNDS, 1)] * SCOUTING_ROUNDS
    alive, runs = sum(count for count, _ in plan), 1
    while runs < selection_runs:
        alive = max(-(-alive // ELIMINATION), min(alive, FEWEST_SURVIVORS))
        plan.append((alive, runs := min(2 * runs, selection_runs)))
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
    measure: Measure, objectives: Sequence[str], settings: np.ndarray, selection_runs: int
) -> dict[str, Standings]:
    """Each objective holds a race of its own, so adding one changes no other's winner.

    `settings` is structured, with a field for each parameter. Their order decides nothing.
    """
    place = selection.parameter_order(settings)
    numbers = np.argsort(place)
    places, lots = surrogate.coordinates(settings[numbers]), surrogate.lots(settings[numbers])
    races = {name: _Race(places, np.argsort(lots), selection_runs) for name in objectives}
    for count, runs in rounds(len(settings), selection_runs):
        fields = {name: one.field(count, runs) for name, one in races.items()}
        measured = np.unique(numbers[np.concatenate(list(fields.values()))])
        scores = measure(measured, runs)
        for name, field in fields.items():
            races[name].record(field, scores[name][np.searchsorted(measured, numbers[field])])
    return {
        name: Standings(numbers[one.ranking()], one.scores[place]) for name, one in races.items()
    }


class _Race:
    """One objective's scores so far, and its `order` of the settings, most promising first."""

    def __init__(self, places: np.ndarray, order: np.ndarray, selection_runs: int) -> None:
        self.places, self.order = places, order
        self.scores = np.full((len(places), selection_runs), np.nan)
        self.depth = np.zeros(len(places), np.int64)
        self.last = order[:0]

    def field(self, count: int, runs: int) -> np.ndarray:
        """The settings for the next round. A setting may come back, or enter late."""
        if len(self.last):
            untried = np.flatnonzero(self.depth == 0)
            tried = self._by_own_runs(np.flatnonzero(self.depth))
            near = surrogate.nearest(self.places, untried, tried[:LEADERS], CANDIDATES)
            ahead = self._by_model(np.r_[tried, near])
            # Some places go by a setting's own runs alone, for a peak that its neighbours hide.
            turns = np.full(len(self.order), np.inf)
            turns[ahead] = np.arange(len(ahead))
            turns[tried] = np.minimum(turns[tried], 3 * np.arange(len(tried)) + 0.5)
            self.order = np.argsort(turns, kind="stable")
        return self.order[self.depth[self.order] < runs][:count]

    def record(self, field: np.ndarray, scores: np.ndarray) -> None:
        self.last, runs = field, scores.shape[1]
        self.scores[field, :runs], self.depth[field] = scores, runs

    def ranking(self) -> np.ndarray:
        tried = self._by_model(np.flatnonzero(self.depth))
        tried = tried[np.argsort(-self.depth[tried], kind="stable")]
        finalists = tried[self.depth[tried] == self.scores.shape[1]]
        scores = self.scores[finalists]
        losses = (scores < scores[selection.ranking(scores, finalists)[0]]).mean(axis=1)
        tried[: len(finalists)] = finalists[np.argsort(losses >= CLEAR_SHARE, kind="stable")]
        return np.r_[tried, self.order[self.depth[self.order] == 0]]

    def _failures(self, settings: np.ndarray) -> np.ndarray:
        """Beyond the fewest in the last round: a run that fails for all counts against none."""
        fewest = np.isinf(self.scores[self.last]).sum(axis=1).min()
        return np.maximum(np.isinf(self.scores[settings]).sum(axis=1) - fewest, 0)

    def _by_model(self, settings: np.ndarray) -> np.ndarray:
        expected = surrogate.predict(self.places, self.scores, settings)
        return settings[np.lexsort((settings, expected, self._failures(settings)))]

    def _by_own_runs(self, tried: np.ndarray) -> np.ndarray:
        means = np.nanmean(surrogate.costs(self.scores[tried]), axis=1)
        return tried[np.lexsort((tried, means, self._failures(tried)))]
