"""How the score depends on a condition."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import scales, style
from pipeline.results.analysis import Analysis
from pipeline.results.varied import VariedStudy, as_column


def conditions(
    axes: Axes,
    study: VariedStudy,
    key: str | None = None,
    objective: str | None = None,
    held: Mapping[str, Any] | None = None,
) -> None:
    """Each learner's score against a varied key, with its setting chosen anew under each condition.

    The other varied keys are as in `held`, or else at their first values.
    """
    key, levels = study.key(key or next(iter(study.levels))), study.levels
    given = {study.key(name): value for name, value in (held or {}).items()}
    held = {name: given.get(name, values[0]) for name, values in levels.items() if name != key}
    members = [study[label] for label in study.where(held)]
    objective = objective or next(iter(study.objectives), "")
    found = [(n, one) for n, one in enumerate(members) if objective in one.objectives]
    if not found:
        raise UserError(f"no objective {objective!r}. {choices(objective, study.objectives)}")
    values, learners = as_column(levels[key]), list(members[0])
    if numeric := values.dtype.kind in "if":
        ordered = np.sort(values).astype(float)
        places = scales.place(axes, ordered)[np.searchsorted(ordered, values)]
        if values.dtype.kind == "i" and len(values) <= 10:
            axes.set_xticks(places, [f"{value:,}" for value in values])
    else:
        places = scales.place(axes, values)
    found.sort(key=lambda item: places[item[0]])
    every = [one.analysis(label, objective) for _, one in found for label in learners]
    legend, shown, markers, top = [], [], {}, style.ceiling(every)
    for turn, label in enumerate(learners):
        analyses, look = (
            [one.analysis(label, objective) for _, one in found],
            style.line(learners, label),
        )
        x = places[[n for n, _ in found]]
        if not numeric:  # no order joins the conditions, so learners stand side by side
            look["linestyle"], x = "", x + 0.3 * ((turn + 0.5) / len(learners) - 0.5)
        centres = scales.capped([float(analysis.score.value) for analysis in analyses], top)
        for at, analysis in zip(x, analyses, strict=True):
            shown += _spread(axes, at, analysis, look["color"], top)
        legend.append((axes.plot(x, centres, marker="o", markersize=4, **look)[0], label))
        shown.append(centres)
        if (lost := ~np.isfinite(centres)).any():
            words = "no finite score" + ", or withheld" * any(a.withheld for a in analyses)
            markers[words] = scales.mark_lost(axes, x[lost], analyses[0].sign, look["color"])
        if (some := np.array([a.diverged(a.chosen) > 0 for a in analyses]) & ~lost).any():
            markers["some runs diverged"] = axes.plot(x[some], centres[some], "x", c="k", ms=9)[0]
    y = style.measured(every[0], f"{' or '.join(sorted({a.statistic for a in every}))} score")
    scale, cut = scales.fit_scores(axes, shown, top, every[0].sign)
    note = f"Settings are chosen under each condition; {style.methods(every)}.{cut}"
    legend += [(handle, words) for words, handle in markers.items()]
    style.finish(axes, ", ".join([study.name, *described(held)]), key, y + scale, note, legend)


def described(values: Mapping[str, Any]) -> list[str]:
    return [f"{key} {as_column([value])[0]}" for key, value in values.items()]


def _spread(axes: Axes, x: float, analysis: Analysis, colour: str, top: float) -> list[np.ndarray]:
    """Draws the interval or, if there are too few for one, the runs. Returns the runs drawn."""
    if analysis.withheld:
        return []
    runs = scales.capped(analysis.reported_scores, top)
    axes.vlines(x, *scales.capped(style.reach(analysis.score, runs), top), color=colour, alpha=0.6)
    if not (analysis.too_few and len(runs) > 1):
        return []
    axes.plot(np.full(len(runs), x), runs, ".", color=colour, alpha=0.35)
    return [runs]
