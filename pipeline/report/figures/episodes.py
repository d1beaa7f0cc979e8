"""Series that have a value for each episode, in runs of unequal length."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.history import History
from pipeline.report.figures import style, ticks
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis
from pipeline.stats import intervals, series

WORDS = {
    "episode_reward": "total reward",
    "episode_mean_reward": "mean reward per step",
    "episode_length": "length",
}


def words(name: str) -> str:
    return WORDS.get(name, name.replace("_", " "))


def episode_curves(
    axes: Axes,
    histories: Mapping[str, Sequence[History]],
    name: str = "episode_reward",
    interval: str = "median",
    **options: Unpack[Options],
) -> str:
    """A quantity of each episode, from histories. Training and test episodes never mix.

    Args:
        axes: Where to draw.
        histories: For each learner's label, a history for each run.
        name: "episode_reward", "episode_mean_reward" or "episode_length".
        interval: As in a config: "median", or "t" or "bootstrap" for the mean.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    if interval not in intervals.METHODS:
        raise UserError(f"no interval {interval!r}. {choices(interval, intervals.METHODS)}")
    if name not in WORDS:
        raise UserError(f"no series {name!r}. {choices(name, WORDS)}")
    if not histories or not all(own and isinstance(own, Sequence) for own in histories.values()):
        raise UserError("give at least one history for each learner, as {label: [history, ...]}")
    legend, curves, methods = [], [], []
    config = {"interval": interval, "confidence": 0.95}
    look, axis = Look(options, histories), ScoreAxis(axes)
    for label, runs in ((label, histories[label]) for label in look.learners):
        for kind, training, dashes in (("training", True, "-"), ("test", False, "--")):
            if own := [run.series()[name] for run in runs if run.is_training == training]:
                curves.append(series.align(own.__getitem__, range(len(own))))
                line = look.line(label) | {"linestyle": dashes}
                legend.append(
                    (draw_series(axis, curves[-1], config, line), f"{look.name(label)}, {kind}")
                )
                methods.append(intervals.describe(len(own), interval, 0.95))
    note = f"{'; '.join(dict.fromkeys(methods))}."
    return finish_series(axis, look, "Episodes", "episode", name, note, curves, legend)


def draw_series(
    axis: ScoreAxis, curve: series.Aligned, config: Mapping[str, Any], line: dict[str, Any]
) -> Any:
    """The runs that last longest are no fair sample, so they get a dotted line and no interval."""
    known, method = np.isfinite(curve.values), config["interval"]
    if not known.all():
        faint = {"c": line["color"], "alpha": 0.6, "linewidth": style.width(0.53)}
        axis.plot(curve.x, _so_far(curve, method), ":", **faint)
    whole = known.all(axis=0)
    runs = curve.values[:, whole]
    estimate = intervals.estimate(runs, method, config["confidence"])
    return axis.band(curve.x[whole], estimate, line, runs)


def _so_far(curve: series.Aligned, method: str) -> np.ndarray:
    """The median or mean of the runs that reach each point."""
    reached = (column[np.isfinite(column)] for column in curve.values.T)
    return np.array([intervals.centre(runs, method) if len(runs) else np.nan for runs in reached])


def finish_series(
    axis: ScoreAxis,
    look: Look,
    title: str,
    x: str,
    name: str,
    note: str,
    curves: list[series.Aligned],
    legend: style.Legend,
) -> str:
    if not any(curve.length for curve in curves):
        note = "Nothing was recorded: no episode ended, or there was nothing to measure."
    if (window := max(curve.window for curve in curves)) > 1:
        note += f" Each point is a mean over up to {window:,}."
    if any(np.isnan(curve.values).any() for curve in curves):
        note += " Dotted: only those runs that got so far."
    ticks.whole_numbers(axis.axes.xaxis)
    axis.axes.margins(x=0)
    y = look.name(name, words(name)) + axis.fit()[0]
    return look.finish(axis.axes, title, x, y, note, legend)
