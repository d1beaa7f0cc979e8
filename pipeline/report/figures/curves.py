"""Learning curves: the chosen settings under an objective, checkpoint by checkpoint."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.report.figures import style
from pipeline.results.analysis import Analysis
from pipeline.results.study import Study
from pipeline.stats import intervals

MOST_RUNS = 100


def learning_curves(
    axes: Axes, study: Study, objective: str | None = None, references: bool = True
) -> None:
    """Each learner's chosen setting on the reporting runs, with its confidence band."""
    legend, means, analyses = [], [], study.analyses(objective)
    for analysis in analyses:
        estimate, look = analysis.curve, _look(study, analysis)
        curve = style.band(axes, study.steps, estimate, look, analysis.reported)
        legend.append((curve, style.named(analysis)))
        means.append(analysis.reported if analysis.too_few else estimate.value)
    objective = analyses[0].objective
    for reference in study.references(objective) if references else []:
        dashes = (1, 2) if "random" in reference.name else (6, 3)
        line = axes.axhline(reference.mean, color="0.35", linewidth=1.2, dashes=dashes)
        runs = f"{reference.runs} run{'s' * (reference.runs > 1)}"
        legend.append((line, f"{reference.name}, {runs}"))
        means.append(np.array(reference.mean))
    y = style.measured(analyses[0]) + style.fit_scale(axes, means, analyses[0].sign)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    _finish(axes, study.name, y, note, legend)


def single_runs(axes: Axes, study: Study, label: str, objective: str | None = None) -> None:
    """Each reporting run of a learner's chosen setting, and the band that most runs stay in."""
    analysis = study.analysis(label, objective)
    curves, confidence = analysis.reported, study.config["confidence"]
    colour, shown = _look(study, analysis)["color"], curves[:MOST_RUNS]
    low, high, coverage = intervals.tolerance(curves, 0.9, confidence)
    band = axes.fill_between(study.steps, low, high, color=colour, alpha=0.15, linewidth=0)
    lines = axes.plot(study.steps, shown.T, color=colour, alpha=0.45, linewidth=0.7)
    centre = axes.plot(study.steps, analysis.estimate(curves).value, color="k", linewidth=1.8)[0]
    runs = "one run" if len(shown) == len(curves) else f"one of the first {len(shown)} runs"
    legend: list[tuple[Any, str]] = [(lines[0], runs), (centre, analysis.statistic)]
    note = "One reporting run gives no tolerance band."
    if analysis.runs > 1:
        legend.append((band, "tolerance band"))
        note = (
            f"From {analysis.runs} reporting runs: at each step the band holds at least "
            f"{int(100 * coverage)}% of all possible runs, with {100 * confidence:g}% confidence "
            "(distribution-free)."
        )
    y = style.measured(analysis) + style.fit_scale(axes, [curves], analysis.sign)
    _finish(axes, f"{study.name}: {style.named(analysis)}", y, note, legend)


def cut_off(axes: Axes, study: Study, objective: str | None = None) -> None:
    """The share of test episodes that were stopped before they terminated."""
    legend, analyses = [], study.analyses(objective)
    for analysis in analyses:
        # A policy that was lost to divergence finishes no episode.
        shares = 100 * np.nan_to_num(analysis.diagnostic("cut_off"), nan=1)
        line = style.band(
            axes, study.steps, analysis.estimate(shares), _look(study, analysis), shares
        )
        legend.append((line, style.named(analysis)))
    axes.set_ylim(-3, 103)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    note += " A run counts as 100% once it has diverged." * any(a.failed for a in analyses)
    _finish(axes, study.name, f"{analyses[0].objective} episodes cut off (%)", note, legend)


def _look(study: Study, analysis: Analysis) -> dict[str, Any]:
    return style.line(study, analysis.learner.label)


def _finish(axes: Axes, title: str, y: str, note: str, legend: list[tuple[Any, str]]) -> None:
    style.whole_numbers(axes.xaxis)
    axes.margins(x=0)
    style.finish(axes, title, "step", y, note, legend)
