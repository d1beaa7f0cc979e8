"""How the score depends on a condition."""

from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import scales, style, ticks
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis, reach
from pipeline.report.figures.sensitivity import mark
from pipeline.results.analysis import Analysis
from pipeline.results.notation import notation
from pipeline.results.varied import VariedStudy, as_column


def conditions(
    axes: Axes,
    study: VariedStudy,
    key: str | None = None,
    objective: str | None = None,
    held: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> str:
    """Each learner's score against a varied key, with its setting chosen anew under each condition.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`, of an experiment that has `vary`.
        key: One of those under `vary`; by default, the first.
        objective: By default, the config's first.
        held: The values of the other varied keys; by default, their first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    key, levels = study.key(key or next(iter(study.levels))), study.levels
    given = {study.key(name): value for name, value in (held or {}).items()}
    held = {name: given.get(name, values[0]) for name, values in levels.items() if name != key}
    members = [study[label] for label in study.where(held)]
    objective = objective or next(iter(study.objectives), "")
    found = [(n, one) for n, one in enumerate(members) if objective in one.objectives]
    if not found:
        raise UserError(f"no objective {objective!r}. {choices(objective, study.objectives)}")
    values, look = as_column(levels[key]), Look(options, members[0])
    if numeric := values.dtype.kind in "if":
        ordered = np.sort(values).astype(float)
        places = scales.place(axes, ordered)[np.searchsorted(ordered, values)]
        if values.dtype.kind == "i" and len(values) <= 10:
            ticks.mark(axes.xaxis, places.tolist(), [f"{value:,}" for value in values])
    else:
        places = scales.place(axes, values)
    found.sort(key=lambda item: places[item[0]])
    every = [analysis for _, one in found for analysis in look.analyses(one, objective)]
    axis, legend, marks = ScoreAxis(axes, every), [], []
    for turn, label in enumerate(look.learners):
        analyses, line = [one.analysis(label, objective) for _, one in found], look.line(label)
        x = places[[n for n, _ in found]]
        if not numeric:  # no order joins the conditions, so learners stand side by side
            line["linestyle"], x = "", x + 0.3 * ((turn + 0.5) / len(look.learners) - 0.5)
        centres = axis.capped([float(analysis.score.value) for analysis in analyses])
        for at, analysis in zip(x, analyses, strict=True):
            _spread(axis, at, analysis, line["color"])
        legend.append((axis.points(x, centres, line), label))
        marks.append([x, centres, [a.diverged(a.chosen) > 0 for a in analyses]])
    x, centres, failed = map(np.concatenate, zip(*marks, strict=True))
    legend += mark(axes, x, centres, {"some runs diverged": failed})
    statistics = " or ".join(sorted({f"{a.statistic} {a.score_name}" for a in every}))
    y = style.measured(every[0], statistics)
    scale, cut, arrows = axis.fit(
        "no finite score" + ", or withheld" * any(a.withheld for a in every)
    )
    note = f"Settings are chosen under each condition; {style.methods(every)}.{cut}"
    title = ", ".join([study.name, *described(held)])
    return look.finish(axes, title, key, y + scale, note, legend + arrows)


def described(values: Mapping[str, Any]) -> list[str]:
    return [f"{key} {notation(as_column([value])[0])}" for key, value in values.items()]


def _spread(axis: ScoreAxis, x: float, analysis: Analysis, colour: Any) -> None:
    """Draws the interval or, if there are too few for one, the runs."""
    if analysis.withheld:
        return
    axis.bars(x, reach(analysis.score, runs := analysis.reported_scores), colour)
    if analysis.too_few and len(runs) > 1:
        axis.plot(np.full(len(runs), x), runs, ".", color=colour, alpha=0.35)
