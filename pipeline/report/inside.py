"""The report's look inside the winners, and at a divergence."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from pipeline.errors import UserError
from pipeline.report.figures import metrics
from pipeline.report.figures.saving import Picture, save
from pipeline.results.analysis import Analysis
from pipeline.results.study import Study

MOST_LEARNERS = 4
"""Each rule that is shown compiles once more."""
MOST_METRICS = 6
MOST_SECONDS = 30.0
"""For one run."""


def drawings(study: Study, folder: Path) -> Iterator[Callable[[], list[Picture] | str] | str]:
    """Calls that save figures or say why they cannot, and a note on what is left out."""
    ranked = study.ranked() if study.objectives else []
    stepwise = [
        a for a in ranked if not a.undecided and study[a.learner.label].is_stepwise(a.chosen)
    ]
    quick = [
        a for a in stepwise if metrics.seconds(study[a.learner.label], a.chosen) < MOST_SECONDS
    ]
    best = {analysis.learner.label for analysis in quick[:MOST_LEARNERS]}
    if best:
        yield functools.partial(_curves, study, folder, [label for label in study if label in best])
    if cell := _diverged(study, quick):
        yield functools.partial(_divergence, study, folder, *cell)
    if len(best) < len(stepwise):
        yield (
            f"Metrics are shown for up to {MOST_LEARNERS} of the best learners, where a run is "
            "quick to learn again; pipeline.plots.metric_curves draws them for any."
        )


def _curves(study: Study, folder: Path, labels: list[str]) -> list[Picture] | str:
    draw, pictures = functools.partial(metrics.metric_curves, learners=labels), []
    try:
        for number, name in enumerate(_names(study, labels)):
            stem = f"metric-{name if re.fullmatch('[a-z][a-z0-9_]{0,40}', name) else number}"
            caption = f"Over time: {metrics.words(name)}"
            pictures.append(save(folder, stem, caption, draw, study, name))
    except UserError as error:
        return f"There are no metrics: {error}."
    return pictures


def _divergence(
    study: Study, folder: Path, label: str, setting: int, run: int
) -> list[Picture] | str:
    try:
        caption = "The lead-up to a divergence"
        return [save(folder, "divergence", caption, metrics.divergence, study, label, setting, run)]
    except UserError as error:
        return f"The lead-up to a divergence is not shown: {error}."


def _names(study: Study, labels: list[str]) -> list[str]:
    """The emphasis stands for the follow-on trace that it is made from."""
    names = metrics.shown(study, metrics.metric_names(study, labels))
    return [name for name in names if name != "followon" or "emphasis" not in names][:MOST_METRICS]


def _diverged(study: Study, analyses: list[Analysis]) -> tuple[str, int, int] | None:
    """A label, setting and run: a chosen setting that diverged or grew without bound, if any did.

    Otherwise it is the best setting that diverged.
    """
    cells = []
    for place, analysis in enumerate(analyses):
        learner = study[analysis.learner.label]
        diverged = learner.diverged_at[analysis.ranking] >= 0
        if not diverged[0].any():
            for own in map(learner.analysis, study.objectives):
                diverged[analysis.ranking == own.chosen, own.reporting] |= own.unbounded
        if diverged.any():
            rank, run = map(int, np.unravel_index(diverged.argmax(), diverged.shape))
            if learner.is_stepwise(setting := int(analysis.ranking[rank])):
                cells.append((rank > 0, place, (learner.label, setting, run)))
    return min(cells)[-1] if cells else None
