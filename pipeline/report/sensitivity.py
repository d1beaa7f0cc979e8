"""How the return depends on a swept parameter."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report import style
from pipeline.stats.findings import Findings


def swept_parameters(study: Findings) -> list[str]:
    analyses = study.analyses(study.objectives[0])
    return list(dict.fromkeys(name for analysis in analyses for name in analysis.swept))


def sensitivity(axes: Axes, study: Findings, parameter: str, objective: str = "episodic") -> None:
    """The return averaged over checkpoints, with the other parameters at their chosen values."""
    analyses = [analysis for analysis in study.analyses(objective) if parameter in analysis.swept]
    if not analyses:
        raise UserError(
            f"{parameter!r} is not swept. {choices(parameter, swept_parameters(study))}"
        )
    lines = [(analysis, analysis.slice(parameter)) for analysis in analyses]
    values = np.unique(np.concatenate([a.settings[parameter][settings] for a, settings in lines]))
    places = _place(axes, values)
    legend, means, marks = [], [], {}
    for analysis, settings in lines:
        label, look = analysis.learner.label, style.line(study, analysis.learner.label)
        x = places[np.searchsorted(values, analysis.settings[parameter][settings])]
        scores = np.array(
            [analysis.curves([s], analysis.reporting)[0].mean(axis=1) for s in settings]
        )
        mean, low, high = analysis.estimate(scores.T)
        axes.vlines(x, low, high, color=look["color"], alpha=0.6)
        if values.dtype.kind in "Ub":
            look["linestyle"] = ""
        legend.append((axes.plot(x, mean, marker="o", markersize=4, **look)[0], label))
        means.append(mean)
        for words, marker, where in (
            ("chosen", "o", settings == analysis.chosen),
            ("some runs diverged", "x", analysis.diverged(settings) > 0),
        ):
            if where.any():
                marks[words] = axes.plot(x[where], mean[where], marker, c="k", ms=9, mfc="none")[0]
    y = f"{objective} return, mean over checkpoints{style.fit_returns(axes, means)}"
    note = f"The other parameters at their chosen values; {style.methods(analyses)}."
    legend += [(handle, words) for words, handle in marks.items()]
    style.finish(axes, study.name, parameter, y, note, legend)


def _place(axes: Axes, values: np.ndarray) -> np.ndarray:
    """Set up the x axis, and return where the sorted values lie on it."""
    numeric = values.dtype.kind == "f"
    wide = numeric and values[values > 0].max(initial=0) >= 4 * values[values > 0].min(
        initial=np.inf
    )
    if wide and values[0] > 0:
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
    elif numeric and not wide:
        return values
    places = values if wide and values[0] > 0 else np.arange(len(values))
    spread = np.log(places) if places is values else places
    shown = [0]
    for index in range(1, len(values)):
        if spread[index] - spread[shown[-1]] >= np.ptp(spread) / 10:
            shown.append(index)
    labels = [textwrap.fill(style.number(values[index].item()), 22) for index in shown]
    axes.set_xticks(places[shown], map(style.text, labels), fontsize=9)
    axes.margins(x=0.05 if numeric else 0.25)
    return places
