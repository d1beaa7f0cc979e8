"""Learners against one another, within an experiment and across several."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.report.figures import style, ticks
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import BLOWN_UP, ScoreAxis, ceiling, reach
from pipeline.results.analysis import standing
from pipeline.results.study import Study
from pipeline.results.wording import counted
from pipeline.stats import paired, pooled
from pipeline.stats.intervals import Estimate

SCALE = "gain over the untrained policy, as a share of its score's size"


def differences(
    axes: Axes, study: Study, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """Each learner's paired difference from the best of those shown.

    The intervals allow for all of the study's pairs, however few learners are shown.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        objective: By default, the config's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, study)
    analyses = look.analyses(study, objective)
    best = min(analyses, key=standing)
    leader, rows, runs = best.learner.label, {}, {}
    pairs = [
        pair
        for pair in study.pairs
        if pair.objective == best.objective
        and leader in pair[1:3]
        and {*pair[1:3]} <= {*look.learners}
    ]
    if not pairs:
        raise UserError(f"a difference needs two learners of {study.name} with scores")
    for pair in pairs:
        other, sign = (pair.second, -1) if pair.first == leader else (pair.first, 1)
        rows[other] = Estimate(*best.sign * sign * np.array([pair.difference, pair.low, pair.high]))
        both = (study.analysis(label, objective).compared for label in (other, leader))
        leads = np.sort(paired.differences(*paired.side_by_side(*both)[:2]))
        runs[other] = best.sign * leads[:, leads.shape[1] // 2]
    lacking = _dots(axes, look, rows, runs, [pair.decided for pair in pairs], ceiling(analyses))
    axes.axvline(0, color=style.ink(0.65), linewidth=style.width(2 / 3))
    counts = " or ".join(dict.fromkeys(str(pair.runs) for pair in pairs))
    note = (
        f"The {pairs[0].statistic} of {counts} paired runs, with the {100 * pairs[0].confidence:.4g}% "
        f"interval of a paired t test, which allows for the other pairs"
        f"{' and the luck of tuning' * any(pair.tuned for pair in pairs)}. "
        f"Filled: decided.{lacking}"
    )
    against = f" from {look.name(leader)}" * look.bare
    usual = "mean" if best.statistic == "mean" else "typical"
    x = f"{usual} difference{against} in {best.objective} {best.score_name}{style.direction(best)}"
    return look.finish(axes, f"{study.name}: against {look.name(leader)}", x, "", note)


def interquartile_means(axes: Axes, pool: pooled.Pool, **options: Unpack[Options]) -> str:
    """The mean of the middle half of each experiment's runs, averaged over the experiments.

    Args:
        axes: Where to draw.
        pool: From `plots.pool`.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, pool.scores)
    rows = {label: pooled.interquartile_mean(pool.scores[label]) for label in look.learners}
    top = max(1.0, *(float(row.value) for row in rows.values()))
    lacking = _dots(axes, look, rows, pool.scores, [True] * len(rows), top)
    note = _note(pool, "stratified bootstrap")
    if pool.runs < pooled.FEWEST_RUNS:
        note = f"No interval: it needs {pooled.FEWEST_RUNS} runs from each experiment."
    return look.finish(axes, f"Interquartile mean, {pool.objective}", SCALE, "", note + lacking)


def performance_profiles(axes: Axes, pool: pooled.Pool, **options: Unpack[Options]) -> str:
    """The share of all experiments' runs that score above each level.

    Args:
        axes: Where to draw.
        pool: From `plots.pool`.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, axis = Look(options, pool.scores), ScoreAxis(axes)
    gains = np.ravel([pool.scores[label] for label in look.learners])
    gains = gains[np.isfinite(gains)]
    # One run that blew up must not squeeze the others into a corner.
    low, high = max(gains.min(initial=0), -1), gains.max(initial=1)
    levels = np.linspace(low, high, 401)
    legend = [
        (axis.band(levels, pooled.profile(pool.scores[label], levels), look.line(label)), label)
        for label in look.learners
    ]
    axes.set(xlim=(low, high), ylim=(-0.03, 1.03))
    title, note = f"Performance profiles, {pool.objective}", _note(pool, "exact binomial")
    return look.finish(axes, title, SCALE, "share of runs above", note, legend)


def _note(pool: pooled.Pool, method: str) -> str:
    return (
        f"95% {method} interval over {counted(pool.runs, 'reporting run')} from each of "
        f"{len(pool.experiments)} experiments."
    )


def _dots(
    axes: Axes,
    look: Look,
    rows: Mapping[str, Estimate],
    runs: Mapping[str, np.ndarray],
    filled: Sequence[bool],
    top: float,
) -> str:
    """A row for each learner: a value, and its interval or else its runs. Returns words for the note.

    What is far beyond the usual size `top` becomes an arrow.
    """
    far = BLOWN_UP * top
    note, size = {}, style.dot(4 / 3)
    for y, (label, row) in enumerate(rows.items()):
        colour, own = look.line(label)["color"], runs[label].ravel()
        row = Estimate(*(np.copysign(np.inf, part) if abs(part) > far else part for part in row))
        own = own[np.abs(own) <= far]
        axes.plot(reach(row, own), [y, y], color=colour, linewidth=style.width(4 / 3))
        axes.plot(
            row.value, y, "o", color=colour, ms=size, mfc=colour if filled[y] else style.ink(0)
        )
        if np.isnan(row.low):
            axes.plot(own, np.full(len(own), y), ".", color=colour, alpha=0.4)
            note["runs"] = " Faint: single runs, where there is no interval."
        for end, x, marker in ((-np.inf, 0.015, "<"), (np.inf, 0.985, ">")):
            if end in row:
                axes.plot(x, y, marker, color=colour, ms=size, transform=axes.get_yaxis_transform())
                note["arrow"] = " Arrow: off the scale, as runs failed or blew up."
    ticks.name(axes.yaxis, range(len(rows)), map(look.name, rows), 24)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    if not look.bare and not style.styled(*style.FRAME):
        axes.grid(axis="x", alpha=0.25)
    return "".join(note.values())
