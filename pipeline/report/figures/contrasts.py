"""Learners against one another, within an experiment and across several."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError
from pipeline.report.figures import style
from pipeline.results.study import Study
from pipeline.stats import paired, pooled
from pipeline.stats.intervals import Estimate

SCALE = "gain over the untrained policy, as a share of its score's size"


def differences(axes: Axes, study: Study, objective: str | None = None) -> None:
    """Each learner's paired difference from the best."""
    best = study.ranked(objective)[0]
    leader, rows, runs = best.learner.label, {}, {}
    pairs = [p for p in study.pairs if p.objective == best.objective and leader in p[1:3]]
    if not pairs:
        raise UserError(f"{study.name} has one learner, and a difference needs two")
    for pair in pairs:
        other, sign = (pair.second, -1) if pair.first == leader else (pair.first, 1)
        rows[other] = Estimate(*best.sign * sign * np.array([pair.difference, pair.low, pair.high]))
        both = (study.analysis(label, objective) for label in (other, leader))
        runs[other] = paired.differences(*(one.reported_scores[-pair.runs :] for one in both))
    _dots(axes, list(study), rows, runs, [pair.decided for pair in pairs])
    axes.axvline(0, color="0.35", linewidth=1)
    counts = " or ".join(dict.fromkeys(str(pair.runs) for pair in pairs))
    note = (
        f"The {best.statistic} of {counts} paired runs, with the {100 * pairs[0].confidence:.4g}% "
        f"interval of the {paired.TESTS[best.statistic]}, which allows for the other pairs. "
        f"Filled: decided.{_without(rows)}"
    )
    x = f"{best.statistic} difference in {best.objective} score{style.direction(best)}"
    style.finish(axes, f"{study.name}: against {leader}", x, "", note)


def interquartile_means(axes: Axes, pool: pooled.Pool) -> None:
    """The mean of the middle half of all experiments' runs."""
    rows = {label: pooled.interquartile_mean(scores) for label, scores in pool.scores.items()}
    _dots(axes, list(rows), rows, pool.scores, [True] * len(rows))
    note = _note(pool, "stratified bootstrap")
    if pool.runs < pooled.FEWEST_RUNS:
        note = f"No interval: it needs {pooled.FEWEST_RUNS} runs from each experiment."
    style.finish(axes, f"Interquartile mean, {pool.objective}", SCALE, "", note + _without(rows))


def performance_profiles(axes: Axes, pool: pooled.Pool) -> None:
    """The share of all experiments' runs that score above each level."""
    gains = np.ravel(list(pool.scores.values()))
    gains = gains[np.isfinite(gains)]
    # One run that blew up must not squeeze the others into a corner.
    low, high = max(gains.min(initial=0), -1), gains.max(initial=1)
    levels, legend = np.linspace(low, high, 401), []
    for label, scores in pool.scores.items():
        look = style.line(pool.scores, label)
        legend.append((style.band(axes, levels, pooled.profile(scores, levels), look), label))
    axes.set(xlim=(low, high), ylim=(-0.03, 1.03))
    title = f"Performance profiles, {pool.objective}"
    style.finish(axes, title, SCALE, "share of runs above", _note(pool, "exact binomial"), legend)


def _note(pool: pooled.Pool, method: str) -> str:
    return (
        f"95% {method} interval over {pool.runs} reporting run{'s' * (pool.runs > 1)} from each of "
        f"{len(pool.experiments)} experiments."
    )


def _without(rows: Mapping[str, Estimate]) -> str:
    """What `_dots` draws where numbers are lacking."""
    faint = " Faint: single runs, where there is no interval." * any(
        np.isnan(row.low) for row in rows.values()
    )
    return faint + " Arrow: infinite, as runs failed." * bool(np.isinf(list(rows.values())).any())


def _dots(
    axes: Axes,
    learners: list[str],
    rows: Mapping[str, Estimate],
    runs: Mapping[str, np.ndarray],
    filled: Sequence[bool],
) -> None:
    """A row for each learner: a value, and its interval or else its runs."""
    for y, (label, row) in enumerate(rows.items()):
        colour, own = style.line(learners, label)["color"], runs[label].ravel()
        axes.plot(style.reach(row, own), [y, y], color=colour, linewidth=2)
        axes.plot(row.value, y, "o", color=colour, ms=8, mfc=colour if filled[y] else "w")
        if np.isnan(row.low):
            axes.plot(own, np.full(len(own), y), ".", color=colour, alpha=0.4)
        for end, x, marker in ((-np.inf, 0.015, "<"), (np.inf, 0.985, ">")):
            if end in row:
                axes.plot(x, y, marker, color=colour, ms=8, transform=axes.get_yaxis_transform())
    axes.set_yticks(range(len(rows)), [style.text(textwrap.fill(label, 24)) for label in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.25)
