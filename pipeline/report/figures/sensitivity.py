"""How the score depends on the swept parameters."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.report.figures import scales, style
from pipeline.report.figures.lines import Line, as_written, lines, sweeping
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis, reach
from pipeline.results.analysis import Analysis, swept
from pipeline.results.estimates import EstimateAnalysis
from pipeline.results.study import Study
from pipeline.stats import intervals, selection

RACED = "the race's own scores, which are light, from as few as one run, and flatter the best"


def swept_parameters(study: Study) -> list[str]:
    return list(dict.fromkeys(name for analysis in study.analyses() for name in swept(analysis)))


def sensitivity(
    axes: Axes,
    study: Study,
    parameter: str,
    objective: str | None = None,
    best: bool = False,
    *,
    by: str | None = None,
    values: Sequence[Any] | None = None,
    **options: Unpack[Options],
) -> str:
    """The score against one parameter, for each learner that sweeps it.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        parameter: Its name in the config, such as "alpha_actor" or "features.tilings".
        objective: By default, the config's first.
        best: Choose the other parameters again for each value. Otherwise they stay as chosen.
        by: A second parameter, such as "lambda". Each of its values gets a line, with the remaining
            parameters chosen for that value.
        values: The values of `by` to show; by default, all.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, typed = Look(options, study), parameter
    parameter, analyses = sweeping(look.analyses(study, objective), parameter)
    if by and any(a.design.axis(by) in a.design.group(parameter) for a in analyses):
        raise UserError(f"{by} changes whenever {typed} does, so it cannot be held along a line")
    drawn = [
        (line, settings)
        for line in lines(look, study.analyses(objective), analyses, by, values)
        if len(settings := _settings(line, parameter, best))
    ]
    if not drawn:
        raise UserError(f"no setting that was tried has both {typed} and these values of {by}")
    columns = [
        as_written(line.analysis, parameter, line.analysis.settings[parameter][settings])
        for line, settings in drawn
    ]
    across = scales.in_order(np.concatenate(columns))
    sampled = [analysis for analysis in analyses if parameter in analysis.design.sampled]
    wanted = {scale_of(analysis, parameter) for analysis in analyses}
    places = scales.place(axes, across, max(wanted) if sampled or len(wanted) == 1 else "")
    axis, legend, marks, beyond = ScoreAxis(axes, analyses), [], [], best or bool(by)
    for turn, ((line, settings), column) in enumerate(zip(drawn, columns, strict=True)):
        analysis, order = line.analysis, np.argsort(scales.index(across, column))
        settings, x = settings[order], places[scales.index(across, column[order])]
        own = {"marker": line.marker} | line.style
        if across.dtype.kind in "Ub":  # names have no order, so learners stand side by side
            own["linestyle"], x = "", x + 0.3 * ((turn + 0.5) / len(drawn) - 0.5)
        dots = analysis in sampled  # its other sampled parameters differ from dot to dot
        raced = analysis.learner.raced and (beyond or dots)
        scores = axis.capped(shown_scores(analysis, settings, raced))
        centres = centres_of(analysis, scores)
        own |= {"linestyle": "", "alpha": 0.6} if dots else {}
        legend.append((axis.points(x, centres, own), line.name))
        if not raced and not dots:
            axis.bars(x, reach(analysis.intervals_of(settings, scores), scores), own["color"])
            if analysis.too_few and analysis.runs > 1:
                axis.plot(x, scores, ".", color=own["color"], alpha=0.35)
        runs = analysis.selecting if raced else analysis.reporting
        failed = (analysis.learner.diverged_at[settings, runs] >= 0).any(axis=1)
        marks.append([x, centres, (settings == analysis.chosen) & (not analysis.undecided), failed])
    x, centres, chosen, failed = map(np.concatenate, zip(*marks, strict=True))
    legend += mark(axes, x, centres, {"chosen": chosen, "some runs diverged": failed})
    withheld = ", or withheld" * isinstance(analyses[0], EstimateAnalysis)
    scale, cut, arrows = axis.fit("no finite score" + withheld)
    raced = analyses[0].learner.raced and (beyond or sampled == analyses)
    name = look.name(typed, analyses[0].design.title(parameter))
    y, note = quantity_of(analyses[0], raced) + scale, _note(drawn, parameter, best, by, raced)
    return look.finish(axes, study.name, name, y, note + cut, legend + arrows)


def mark(axes: Axes, x: np.ndarray, y: np.ndarray, kinds: dict[str, np.ndarray]) -> style.Legend:
    """Rings around the points that are "chosen", and crosses on those of any other kind."""
    legend = []
    for words, where in kinds.items():
        if (where := where & np.isfinite(y)).any():
            form, size = "o" if words == "chosen" else "x", style.dot(1.5)
            marks = axes.plot(x[where], y[where], form, c=style.ink(), ms=size, mfc="none")
            legend.append((marks[0], words))
    return legend


def _note(
    drawn: list[tuple[Line, np.ndarray]], parameter: str, best: bool, by: str | None, raced: bool
) -> str:
    slices = [(line.analysis, settings) for line, settings in drawn]
    others = "chosen again for each value" if best else "at their chosen values"
    if not best and by:
        others = f"as in the best setting at each {by}"
    elif not best and any(analysis.chosen not in settings for analysis, settings in slices):
        others = f"as in the best setting that has {parameter}"
    first = slices[0][0]
    joined = [(a, own) for a, own in slices if parameter not in a.design.sampled]
    basis = style.methods([a for a, _ in joined]) if joined else f"{first.runs} reporting runs"
    note = f"The other parameters {others}; {RACED if raced else basis}."
    if not raced and any(a.is_light(settings, a.reporting) for a, settings in joined):
        note += " Scores are the race's light ones."
    if zipped := {name for a, _ in joined for name in a.design.group(parameter)} - {parameter}:
        note += f" Zipped with it: {', '.join(sorted(zipped))}."
    if len(joined) < len(slices):
        note += " Loose dots are samples, in which all sampled parameters change at once."
        note += f" They have {RACED}." * (first.learner.raced and not raced)
    return note


def _settings(line: Line, parameter: str, best: bool) -> np.ndarray:
    """One for each value of the parameter."""
    analysis, column = line.analysis, line.analysis.settings[parameter]
    if best or not selection.applies(column[line.ranking]).any():
        return selection.best_of_each(column, line.ranking, analysis.tried)
    members = analysis.design.slice(analysis.settings, line.ranking, parameter)
    return (
        members[np.isin(members, analysis.tried)]
        if parameter in analysis.design.sampled
        else members
    )


def scale_of(analysis: Analysis, parameter: str) -> str:
    """ "log" or "linear" for a parameter that was written as an even range, and otherwise empty."""
    written = analysis.config.get("shorthand", {}).get(analysis.learner.label, {}).get(parameter)
    forms = {"log_uniform": "log", "uniform": "linear", "linspace": "linear"}
    return forms.get(next(iter(written or [""])), "")


def shown_scores(analysis: Analysis, settings: np.ndarray, raced: bool) -> np.ndarray:
    """(settings, runs). Beyond the slices through its winner, a race has selection runs only."""
    if raced:
        return analysis.selection_scores[settings]
    return analysis.scores(settings, analysis.reporting)


def centres_of(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """The median or mean of the runs that each setting has."""
    method = analysis.config["interval"]
    return np.array([intervals.centre(row[~np.isnan(row)], method) for row in scores])


def quantity_of(analysis: Analysis, raced: bool) -> str:
    return style.measured(
        analysis, f"{analysis.statistic} {analysis.score_name}{' in the race' * raced}"
    )
