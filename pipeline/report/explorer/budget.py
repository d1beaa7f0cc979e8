"""Which settings a page holds when it cannot hold them all. Sizes are counts of numbers."""

from collections.abc import Sequence

import numpy as np

from pipeline.results.analysis import Analysis, swept

MOST_NUMBERS = 1_800_000
"""On a page. Each takes up to 4 bytes."""
MOST_RUNS = 50
"""Single runs of a setting, of the selection runs and again of the reporting runs."""
MOST_POINTS, FEWEST_POINTS = 201, 21
"""Checkpoints on a curve: of a setting that has its single runs, and of one that has not."""
OVERHEAD = 12
"""What a setting's parameters and score take."""


def shares(needs: Sequence[int], total: int) -> list[int]:
    """Equal shares of the total. What one does not need goes to the others."""
    given = [0] * len(needs)
    for served, index in enumerate(np.argsort(needs, kind="stable")):
        given[index] = min(needs[index], total // (len(needs) - served))
        total -= given[index]
    return given


def sizes(analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """(settings,) each: with single runs, and without. A setting that never ran takes nothing."""
    learner = analysis.learner
    selecting, reporting = (
        np.minimum(learner.ran[:, runs].sum(axis=1), MOST_RUNS)
        for runs in (analysis.selecting, analysis.reporting)
    )
    points = np.full(len(selecting), min(len(learner.steps), MOST_POINTS))
    if learner.raced:
        points[~learner.evaluated_in_full.any(axis=1)] = len(learner.store.manifest["light"][0])
    runs, lines = selecting + reporting, np.where(reporting > 0, 3, 1)
    whole = OVERHEAD + lines * points + runs * (points + 2)
    brief = OVERHEAD + lines * np.minimum(points, FEWEST_POINTS)
    return whole * (runs > 0), brief * (runs > 0)


def held(analysis: Analysis, share: int) -> tuple[np.ndarray, np.ndarray]:
    """The settings that keep their single runs, and those that keep only their statistics.

    If not all fit, the statistics get up to half of the share. The chosen setting is always held.
    """
    whole, brief = sizes(analysis)
    order = analysis.ranking[whole[analysis.ranking] > 0]
    if whole.sum() <= share:
        return order, order[:0]
    order = _by_interest(analysis, order)
    order = order[: max(np.count_nonzero(brief[order].cumsum() <= share // 2), 1)]
    extra = (whole - brief)[order].cumsum()
    count = np.count_nonzero(extra <= share - brief[order].sum())
    return order[:count], order[count:]


def _by_interest(analysis: Analysis, ranked: np.ndarray) -> np.ndarray:
    """The chosen setting, the slices through it, the best in each cell of the widest map, the rest."""
    table = analysis.settings
    widest = sorted(swept(analysis), key=lambda name: -len(np.unique(table[name])))[:2]
    places = [np.unique(table[name][ranked], return_inverse=True)[1] for name in widest]
    cells = np.unique(places or [ranked], axis=1, return_index=True)[1]
    slices = np.isin(ranked, analysis.design.finalists(table, analysis.ranking))
    return ranked[np.lexsort((~np.isin(np.arange(len(ranked)), cells), ~slices))]
