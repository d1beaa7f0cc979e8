"""How the score depends on the swept parameters."""

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import scales, style
from pipeline.results.analysis import Analysis, swept
from pipeline.results.estimates import EstimateAnalysis
from pipeline.results.study import Study
from pipeline.stats import intervals, selection

RACED = "the race's own scores, which are light, from as few as one run, and flatter the best"


def swept_parameters(study: Study) -> list[str]:
    return list(dict.fromkeys(name for analysis in study.analyses() for name in swept(analysis)))


def sensitivity(
    axes: Axes, study: Study, parameter: str, objective: str | None = None, best: bool = False
) -> None:
    """The score, against one parameter.

    The other parameters keep their chosen values, or with `best` are chosen again for each value.
    """
    analyses = study.analyses(objective)
    names = [parameter, *(analysis.design.axis(parameter) for analysis in analyses)]
    parameter = next((name for name in names if any(name in swept(a) for a in analyses)), parameter)
    analyses = [analysis for analysis in analyses if parameter in swept(analysis)]
    if not analyses:
        raise UserError(
            f"{parameter!r} is not swept. {choices(parameter, swept_parameters(study))}"
        )
    sampled = [analysis for analysis in analyses if parameter in analysis.design.sampled]
    lines = [(analysis, _line(analysis, parameter, best)) for analysis in analyses]
    columns = [as_written(a, parameter, a.settings[parameter][settings]) for a, settings in lines]
    values = scales.in_order(np.concatenate(columns))
    wanted = {scale_of(analysis, parameter) for analysis in analyses}
    places = scales.place(axes, values, max(wanted) if sampled or len(wanted) == 1 else "")
    legend, shown, markers, top = [], [], {}, style.ceiling(analyses)
    for turn, ((analysis, settings), column) in enumerate(zip(lines, columns, strict=True)):
        label, look = analysis.learner.label, style.line(study, analysis.learner.label)
        order = np.argsort(scales.index(values, column))
        settings, x = settings[order], places[scales.index(values, column[order])]
        if values.dtype.kind in "Ub":  # names have no order, so learners stand side by side
            look["linestyle"], x = "", x + 0.3 * ((turn + 0.5) / len(lines) - 0.5)
        dots = analysis in sampled  # its other sampled parameters differ from dot to dot
        raced = analysis.learner.raced and (best or dots)
        scores = scales.capped(shown_scores(analysis, settings, raced), top)
        centres = centres_of(analysis, scores)
        look |= {"linestyle": "", "alpha": 0.6} if dots else {}
        if not raced and not dots:
            ends = style.reach(analysis.intervals_of(settings, scores), scores)
            axes.vlines(x, *ends, color=look["color"], alpha=0.6)
        legend.append((axes.plot(x, centres, marker="o", markersize=4, **look)[0], label))
        shown.append(centres)
        if not raced and not dots and analysis.too_few and analysis.runs > 1:
            axes.plot(x, scores, ".", color=look["color"], alpha=0.35)
            shown.append(scores)
        if (lost := np.isinf(centres)).any():
            words = "no finite score" + ", or withheld" * isinstance(analysis, EstimateAnalysis)
            markers[words] = scales.mark_lost(axes, x[lost], analysis.sign, look["color"])
        runs = analysis.selecting if raced else analysis.reporting
        for words, marker, where in (
            ("chosen", "o", (settings == analysis.chosen) & (not analysis.undecided)),
            ("some runs diverged", "x", (analysis.learner.diverged_at[settings, runs] >= 0).any(1)),
        ):
            if (where := where & ~lost).any():
                points = x[where], centres[where]
                markers[words] = axes.plot(*points, marker, c="k", ms=9, mfc="none")[0]
    raced = analyses[0].learner.raced and (best or sampled == analyses)
    scale, cut = scales.fit_scores(axes, shown, top, analyses[0].sign)
    y, note = quantity_of(analyses[0], raced) + scale, _note(lines, parameter, best, raced) + cut
    legend += [(handle, words) for words, handle in markers.items()]
    style.finish(axes, study.name, analyses[0].design.title(parameter), y, note, legend)


def _note(lines: list[tuple[Analysis, np.ndarray]], parameter: str, best: bool, raced: bool) -> str:
    others = "chosen again for each value" if best else "at their chosen values"
    if not best and any(analysis.chosen not in settings for analysis, settings in lines):
        others = f"as in the best setting that has {parameter}"
    first, joined = lines[0][0], [(a, own) for a, own in lines if parameter not in a.design.sampled]
    basis = style.methods([a for a, _ in joined]) if joined else f"{first.runs} reporting runs"
    note = f"The other parameters {others}; {RACED if raced else basis}."
    if not raced and any(a.is_light(settings, a.reporting) for a, settings in joined):
        note += " Scores are the race's light ones."
    if zipped := {name for a, _ in joined for name in a.design.group(parameter)} - {parameter}:
        note += f" Zipped with it: {', '.join(sorted(zipped))}."
    if len(joined) < len(lines):
        note += " Loose dots are samples, in which all sampled parameters change at once."
        note += f" They have {RACED}." * (first.learner.raced and not raced)
    return note


def _line(analysis: Analysis, parameter: str, best: bool) -> np.ndarray:
    settings, ranking = analysis.settings, analysis.ranking
    if best:
        return selection.best_of_each(settings[parameter], ranking, analysis.tried)
    members = analysis.design.slice(settings, ranking, parameter)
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
    return style.measured(analysis, f"{analysis.statistic} score{' in the race' * raced}")


def as_written(analysis: Analysis, parameter: str, stored: np.ndarray) -> np.ndarray:
    return np.array([analysis.written(parameter, value) for value in stored.tolist()])
