"""What learners record as they train, and histories of episodes."""

import itertools
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.history import History
from pipeline.report.figures import style
from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.study import Study
from pipeline.stats import intervals, series

SECONDS = "seconds_"
WORDS = {
    "episode_reward": "total reward",
    "episode_mean_reward": "mean reward per step",
    "episode_length": "length",
}


def series_names(study: Study, objective: str | None = None) -> list[str]:
    """Those that the chosen setting of any learner has."""
    found = (name for analysis in study.analyses(objective) for name in _names(study, analysis))
    return list(dict.fromkeys(found))


def words(name: str) -> str:
    return WORDS.get(name, name.replace("_", " "))


def training_curves(
    axes: Axes, study: Study, name: str = "episode_reward", objective: str | None = None
) -> None:
    """One series of each learner's chosen setting, on the reporting runs.

    It has a value for each episode; or, where none are played, for each checkpoint or epoch.
    """
    analyses = [
        analysis for analysis in study.analyses(objective) if name in _names(study, analysis)
    ]
    if not analyses:
        raise UserError(f"no series {name!r}. {choices(name, series_names(study, objective))}")
    curves = [series.align(_reader(study, a, name), reporting_runs(a)) for a in analyses]
    if all(curve.length == 1 for curve in curves) and name not in WORDS:
        _bars(axes, study, analyses, [name], words(name))
        return
    if any("episode_length" in _names(study, analysis) for analysis in analyses):
        x = "training episode"
    elif max(curve.length for curve in curves) == len(study.steps):
        x, counted = "step", np.arange(1, len(study.steps) + 1)
        curves = [curve._replace(x=np.interp(curve.x, counted, study.steps)) for curve in curves]
    else:
        x = "epoch"
    legend = [
        (_curve(axes, curve, a.config, style.line(study, a.learner.label)), style.named(a))
        for a, curve in zip(analyses, curves, strict=True)
    ]
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    _finish(axes, study.name, x, name, note, curves, legend)


def time_profile(axes: Axes, study: Study, objective: str | None = None) -> None:
    """Where a run's time went."""
    names = [name for name in series_names(study, objective) if name.startswith(SECONDS)]
    if not names:
        raise UserError(f"no learner of {study.name} records its time")
    analyses = [a for a in study.analyses(objective) if set(names) & set(_names(study, a))]
    _bars(axes, study, analyses, names, "seconds for one run")


def timed_by_episode(study: Study, objective: str | None = None) -> list[tuple[Analysis, str]]:
    """Each learner's series of seconds that have more than one value."""
    return [
        (analysis, name)
        for analysis in study.analyses(objective)
        for name, values in _stored(study, analysis, analysis.reporting.start).items()
        if name.startswith(SECONDS) and len(values) > 1
    ]


def time_by_episode(axes: Axes, study: Study, objective: str | None = None) -> None:
    """Where each training episode's time went."""
    if not (timed := timed_by_episode(study, objective)):
        raise UserError(f"no learner of {study.name} records the time of its episodes")
    dashes = dict(zip(sorted({name for _, name in timed}), itertools.cycle(["-", "-.", "--"])))
    curves, legend = [], []
    for a, name in timed:
        curves.append(series.align(_reader(study, a, name), reporting_runs(a)))
        look = style.line(study, a.learner.label) | {"linestyle": dashes[name]}
        label = f"{style.named(a)}, {words(name.removeprefix(SECONDS))}"
        legend.append((_curve(axes, curves[-1], a.config, look), label))
    note = f"Each learner's chosen setting; {style.methods([a for a, _ in timed])}."
    _finish(axes, study.name, "training episode", "CPU seconds", note, curves, legend)


def episode_curves(
    axes: Axes,
    histories: Mapping[str, Sequence[History]],
    name: str = "episode_reward",
    interval: str = "median",
) -> None:
    """From a history for each run of each learner. Training and test episodes never mix.

    `interval` is as in a config.
    """
    if interval not in intervals.METHODS:
        raise UserError(f"no interval {interval!r}. {choices(interval, intervals.METHODS)}")
    if name not in WORDS:
        raise UserError(f"no series {name!r}. {choices(name, WORDS)}")
    if not histories or not all(own and isinstance(own, Sequence) for own in histories.values()):
        raise UserError("give at least one history for each learner, as {label: [history, ...]}")
    legend, curves, methods = [], [], []
    config = {"interval": interval, "confidence": 0.95}
    for label, runs in histories.items():
        for kind, training, dashes in (("training", True, "-"), ("test", False, "--")):
            if own := [run.series()[name] for run in runs if run.is_training == training]:
                curves.append(series.align(own.__getitem__, range(len(own))))
                look = style.line(histories, label) | {"linestyle": dashes}
                legend.append((_curve(axes, curves[-1], config, look), f"{label}, {kind}"))
                methods.append(intervals.describe(len(own), interval, 0.95))
    _finish(
        axes, "Episodes", "episode", name, f"{'; '.join(dict.fromkeys(methods))}.", curves, legend
    )


def _stored(study: Study, analysis: Analysis, run: int) -> dict[str, np.ndarray]:
    return series.with_mean_reward(study[analysis.learner.label].series(analysis.chosen, run))


def _names(study: Study, analysis: Analysis) -> list[str]:
    return list(_stored(study, analysis, analysis.reporting.start))


def _reader(study: Study, analysis: Analysis, name: str) -> Callable[[int], np.ndarray]:
    return lambda run: _stored(study, analysis, run)[name]


def _curve(
    axes: Axes, curve: series.Aligned, config: Mapping[str, Any], look: dict[str, Any]
) -> Any:
    """The runs that last longest are no fair sample, so they get a dotted line and no interval."""
    known, method = np.isfinite(curve.values), config["interval"]
    if not known.all():
        axes.plot(curve.x, _so_far(curve, method), ":", c=look["color"], alpha=0.6, linewidth=0.8)
    whole = known.all(axis=0)
    runs = curve.values[:, whole]
    estimate = intervals.estimate(runs, method, config["confidence"])
    return style.band(axes, curve.x[whole], estimate, look, runs)


def _so_far(curve: series.Aligned, method: str) -> np.ndarray:
    """The median or mean of the runs that reach each point."""
    reached = (column[np.isfinite(column)] for column in curve.values.T)
    return np.array([intervals.centre(runs, method) if len(runs) else np.nan for runs in reached])


def _finish(
    axes: Axes,
    title: str,
    x: str,
    name: str,
    note: str,
    curves: list[series.Aligned],
    legend: list[tuple[Any, str]],
) -> None:
    if not any(curve.length for curve in curves):
        note = "Nothing was recorded: no episode ended, or there was nothing to measure."
    if (window := max(curve.window for curve in curves)) > 1:
        note += f" Each point is a mean over up to {window:,}."
    if any(np.isnan(curve.values).any() for curve in curves):
        note += " Dotted: only those runs that got so far."
    style.whole_numbers(axes.xaxis)
    axes.margins(x=0)
    y = words(name) + style.fit_scale(axes, [np.asarray(ln.get_ydata()) for ln in axes.lines])
    style.finish(axes, title, x, y, note, legend)


def _bars(axes: Axes, study: Study, analyses: list[Analysis], names: list[str], x: str) -> None:
    """Each series' total over a run."""
    legend, height = [], 0.8 / len(analyses)
    for place, analysis in enumerate(analyses):
        runs = (_stored(study, analysis, run) for run in reporting_runs(analysis))
        rows = [[np.sum(run[n]) if len(run.get(n, [])) else np.nan for n in names] for run in runs]
        value, low, high = analysis.estimate(np.array(rows))
        y = np.arange(len(names)) - 0.4 + height * (place + 0.5)
        colour = style.line(study, analysis.learner.label)["color"]
        legend.append((axes.barh(y, value, 0.9 * height, color=colour), style.named(analysis)))
        axes.hlines(y, low, high, color="k", linewidth=1)
        if analysis.too_few:
            axes.plot(np.transpose(rows), y, ".", color="k", alpha=0.4)
    ticks = (textwrap.fill(words(name.removeprefix(SECONDS)), 20) for name in names)
    axes.set_yticks(range(len(names)), map(style.text, ticks))
    axes.set_ylim(len(names) - 0.5, -0.5)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    style.finish(axes, study.name, x, "", note, legend)
