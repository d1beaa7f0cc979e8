"""Learners against one another, within an experiment and across several."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.report import style
from pipeline.stats import intervals, pooled
from pipeline.stats.findings import Findings

SCALE = "scaled return (0 worst run, 1 best run of each experiment)"


def differences(axes: Axes, study: Findings, objective: str | None = None) -> None:
    """Each learner's paired difference from the one with the highest mean."""
    best = study.ranked(objective)[0]
    leader, rows = best.learner.label, {}
    pairs = [p for p in study.pairs if p.objective == best.objective and leader in p[1:3]]
    if not pairs:
        raise UserError(f"{study.name} has one learner, and a difference needs two")
    for pair in pairs:
        other, sign = (pair.second, -1) if pair.first == leader else (pair.first, 1)
        rows[other] = sign * np.array([pair.difference, pair.low, pair.high])
    _dots(axes, list(study), rows, [pair.decided for pair in pairs])
    axes.axvline(0, color="0.35", linewidth=1)
    config = study.config
    methods = dict.fromkeys(
        intervals.describe(pair.runs, config["interval"], config["confidence"]) for pair in pairs
    )
    note = f"Paired by run; {'; '.join(methods)}. Filled: decided, after Holm's adjustment."
    x = f"difference in {best.objective} mean return"
    style.finish(axes, f"{study.name}: against {leader}", x, "", note)


def interquartile_means(axes: Axes, pool: pooled.Pool) -> None:
    """The mean of the middle half of all experiments' runs."""
    rows = {label: pooled.interquartile_mean(scores) for label, scores in pool.scores.items()}
    _dots(
        axes, list(rows), {label: np.array(row) for label, row in rows.items()}, [True] * len(rows)
    )
    style.finish(axes, f"Interquartile mean, {pool.objective}", SCALE, "", _note(pool))


def performance_profiles(axes: Axes, pool: pooled.Pool) -> None:
    """The share of all experiments' runs that score above each level."""
    levels, legend = np.linspace(0, 1, 101), []
    for label, scores in pool.scores.items():
        look = style.line(pool.scores, label)
        legend.append((style.band(axes, levels, pooled.profile(scores, levels), look), label))
    axes.set(xlim=(0, 1), ylim=(-0.03, 1.03))
    title = f"Performance profiles, {pool.objective}"
    style.finish(axes, title, SCALE, "share of runs above", _note(pool), legend)


def _note(pool: pooled.Pool) -> str:
    if pool.runs < 2:
        return f"No interval: one run from each of {len(pool.experiments)} experiments."
    return (
        f"95% stratified bootstrap interval over {pool.runs} reporting runs from each of "
        f"{len(pool.experiments)} experiments."
    )


def _dots(
    axes: Axes, learners: list[str], rows: dict[str, np.ndarray], filled: Sequence[bool]
) -> None:
    """A row for each learner: a value, and the two ends of its interval."""
    for y, (label, (value, low, high)) in enumerate(rows.items()):
        colour = style.line(learners, label)["color"]
        axes.plot([low, high], [y, y], color=colour, linewidth=2)
        axes.plot(value, y, "o", color=colour, ms=8, mfc=colour if filled[y] else "w")
    axes.set_yticks(range(len(rows)), [style.text(textwrap.fill(label, 24)) for label in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.25)
