"""Learning curves: the chosen settings under an objective, checkpoint by checkpoint."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.report.figures import style, ticks
from pipeline.report.figures.lines import lines
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis
from pipeline.results.study import Study
from pipeline.results.wording import counted
from pipeline.stats import intervals

MOST_RUNS = 100


def learning_curves(
    axes: Axes,
    study: Study,
    objective: str | None = None,
    references: bool = True,
    *,
    by: str | None = None,
    values: Sequence[Any] | None = None,
    **options: Unpack[Options],
) -> str:
    """Each learner's chosen setting on the reporting runs, with its confidence band.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        objective: By default, the config's first.
        references: Add lines for what a random policy and the behaviour score.
        by: A parameter, such as "lambda". Each of its values gets a line, for the setting that the
            selection runs choose at that value. A race does not evaluate these, so it is refused.
        values: The values of `by` to show; by default, all.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, study)
    analyses = look.analyses(study, objective)
    axis, legend = ScoreAxis(axes, analyses), []
    for line in lines(look, study.analyses(objective), analyses, by, values):
        analysis = line.analysis
        if line.whole:
            name = look.named(analysis)
        elif analysis.learner.raced:
            raise UserError(
                f"{analysis.learner.label} was raced, so only its winner has a whole curve; "
                f"leave out by={by!r}, or sweep those values without a race"
            )
        else:
            analysis = analysis.among(line.ranking)
            name = look.qualified(line.name, style.failures(analysis))
        legend.append((axis.band(study.steps, analysis.curve, line.style, analysis.reported), name))
    levels, lacking = _references(study, objective) if references else ([], "")
    for reference in levels:
        dashes = (1, 2) if "random" in reference.name else (6, 3)
        colour = style.ink(0.65)
        level = axes.axhline(reference.mean, c=colour, lw=style.width(0.8), dashes=dashes)
        runs = counted(reference.runs, "run")
        name = (
            look.qualified(reference.name, runs)
            if look.bare
            else f"{look.name(reference.name)}, {runs}"
        )
        legend.append((level, name))
        axis.shown.append(reference.mean)
    scale, cut, arrows = axis.fit()
    shown = f"The setting chosen at each {by}" if by else "Each learner's chosen setting"
    note = f"{shown}; {style.methods(analyses)}.{cut}{lacking}"
    return _finish(
        axes, look, study.name, style.measured(analyses[0]) + scale, note, legend + arrows
    )


def _references(study: Study, objective: str | None) -> tuple[list[Any], str]:
    """The reference lines, or words for the caption if they cannot be had."""
    try:
        return study.references(objective), ""
    except UserError:
        if not study.manifest["plugins"]:
            raise
        return [], " Reference lines need the study's plugins loaded, or its report."


def single_runs(
    axes: Axes, study: Study, label: str, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """Each reporting run of a learner's chosen setting, and the band that most runs stay in.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner's.
        objective: By default, the config's first.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, analysis = Look(options, study), study.analysis(label, objective)
    axis, curves = ScoreAxis(axes, [analysis]), analysis.reported
    colour, shown = look.line(label)["color"], curves[:MOST_RUNS]
    low, high, coverage = intervals.tolerance(curves, 0.9, confidence := study.config["confidence"])
    band = axis.area(study.steps, [low, high], colour)
    thin = axis.plot(study.steps, shown.T, color=colour, alpha=0.45, lw=style.width(0.47))
    middle = analysis.estimate(curves).value
    centre = axis.plot(study.steps, middle, color=style.ink(), lw=style.width(1.2))
    runs = "one run" if len(shown) == len(curves) else f"one of the first {len(shown)} runs"
    legend = [(thin[0], runs), (centre[0], analysis.statistic)]
    note = "One reporting run gives no tolerance band."
    if analysis.runs > 1:
        legend.append((band, "tolerance band"))
        note = (
            f"From {analysis.runs} reporting runs: at each step the band holds at least "
            f"{int(100 * coverage)}% of all possible runs, with {100 * confidence:g}% confidence "
            "(distribution-free)."
        )
    scale, cut, _ = axis.fit()
    title = f"{study.name}: {look.named(analysis)}"
    return _finish(axes, look, title, style.measured(analysis) + scale, note + cut, legend)


def cut_off(
    axes: Axes, study: Study, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """The share of test episodes that were stopped before they terminated.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        objective: By default, the config's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, axis, legend = Look(options, study), ScoreAxis(axes), []
    for analysis in (analyses := look.analyses(study, objective)):
        # A policy that was lost to divergence finishes no episode.
        shares = 100 * np.nan_to_num(analysis.diagnostic("cut_off"), nan=1)
        line = look.line(analysis.learner.label)
        curve = axis.band(study.steps, analysis.estimate(shares), line, shares)
        legend.append((curve, look.named(analysis)))
    axes.set_ylim(-3, 103)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    note += " A run counts as 100% once it has diverged." * any(a.failed for a in analyses)
    y = f"{analyses[0].objective} episodes cut off (%)"
    return _finish(axes, look, study.name, y, note, legend)


def _finish(axes: Axes, look: Look, title: str, y: str, note: str, legend: style.Legend) -> str:
    ticks.whole_numbers(axes.xaxis)
    axes.margins(x=0)
    return look.finish(axes, title, "step", y, note, legend)
