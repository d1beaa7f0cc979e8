"""What learners record as they train, and histories of episodes."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.history import History
from pipeline.report import style
from pipeline.results import Results
from pipeline.stats import intervals, series
from pipeline.stats.analysis import Analysis
from pipeline.stats.findings import reporting_runs

SECONDS = "seconds_"
WORDS = {
    "episode_reward": "total reward",
    "episode_mean_reward": "mean reward per step",
    "episode_length": "length",
}


def series_names(study: Results, objective: str | None = None) -> list[str]:
    """Those that the chosen setting of any learner has."""
    found = (name for analysis in study.analyses(objective) for name in _names(analysis))
    return list(dict.fromkeys(found))


def words(name: str) -> str:
    return WORDS.get(name, name.replace("_", " "))


def training_curves(
    axes: Axes, study: Results, name: str = "episode_reward", objective: str | None = None
) -> None:
    """One series of each learner's chosen setting, on the reporting runs.

    It has a value for each episode; or, where none are played, for each checkpoint or epoch.
    """
    analyses = [analysis for analysis in study.analyses(objective) if name in _names(analysis)]
    if not analyses:
        raise UserError(f"no series {name!r}. {choices(name, series_names(study, objective))}")
    curves = [series.align(_reader(a, name), reporting_runs(a)) for a in analyses]
    if all(curve.length == 1 for curve in curves) and name not in WORDS:
        _bars(axes, study, analyses, [name], words(name))
        return
    if any("episode_length" in _names(analysis) for analysis in analyses):
        x = "training episode"
    elif max(curve.length for curve in curves) == len(study.steps):
        x, counted = "step", np.arange(1, len(study.steps) + 1)
        curves = [curve._replace(x=np.interp(curve.x, counted, study.steps)) for curve in curves]
    else:
        x = "epoch"
    legend = [
        (_curve(axes, curve, a.estimate, style.line(study, a.learner.label)), style.named(a))
        for a, curve in zip(analyses, curves, strict=True)
    ]
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    _finish(axes, study.name, x, name, note, curves, legend)


def time_profile(axes: Axes, study: Results, objective: str | None = None) -> None:
    """Where a run's time went."""
    names = [name for name in series_names(study, objective) if name.startswith(SECONDS)]
    if not names:
        raise UserError(f"no learner of {study.name} records its time")
    analyses = [a for a in study.analyses(objective) if set(names) & set(_names(a))]
    _bars(axes, study, analyses, names, "seconds for one run")


def episode_curves(
    axes: Axes, histories: Mapping[str, Sequence[History]], name: str = "episode_reward"
) -> None:
    """From a history for each run of each learner. Training and test episodes never mix."""
    if name not in WORDS:
        raise UserError(f"no series {name!r}. {choices(name, WORDS)}")
    if not histories or not all(own and isinstance(own, Sequence) for own in histories.values()):
        raise UserError("give at least one history for each learner, as {label: [history, ...]}")
    legend, curves, methods = [], [], []
    for label, runs in histories.items():
        for kind, training, dashes in (("training", True, "-"), ("test", False, "--")):
            if own := [run.series()[name] for run in runs if run.is_training == training]:
                curves.append(series.align(own.__getitem__, range(len(own))))
                look = style.line(histories, label) | {"linestyle": dashes}
                legend.append(
                    (_curve(axes, curves[-1], intervals.estimate, look), f"{label}, {kind}")
                )
                methods.append(intervals.describe(len(own), "t", 0.95))
    _finish(
        axes, "Episodes", "episode", name, f"{'; '.join(dict.fromkeys(methods))}.", curves, legend
    )


def _stored(analysis: Analysis, run: int) -> dict[str, np.ndarray]:
    learner: Any = analysis.learner
    return series.with_mean_reward(learner.series(analysis.chosen, run))


def _names(analysis: Analysis) -> list[str]:
    return list(_stored(analysis, analysis.reporting.start))


def _reader(analysis: Analysis, name: str) -> Callable[[int], np.ndarray]:
    return lambda run: _stored(analysis, run)[name]


def _curve(
    axes: Axes,
    curve: series.Aligned,
    estimate: Callable[[np.ndarray], intervals.Estimate],
    look: dict[str, Any],
) -> Any:
    """The runs that last longest are no fair sample, so they get a faint line and no interval."""
    known = np.isfinite(curve.values)
    if not known.all():
        mean = np.ma.masked_invalid(curve.values).mean(axis=0).filled(np.nan)
        axes.plot(curve.x, mean, alpha=0.35, linewidth=0.8, **look)
    whole = known.all(axis=0)
    return style.band(axes, curve.x[whole], estimate(curve.values[:, whole]), look)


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
        note += " Faint: the mean of those runs that got so far."
    style.whole_numbers(axes.xaxis)
    axes.margins(x=0)
    means = [np.ma.masked_invalid(curve.values).mean(axis=0).compressed() for curve in curves]
    y = words(name) + style.fit_returns(axes, means)
    style.finish(axes, title, x, y, note, legend)


def _bars(axes: Axes, study: Results, analyses: list[Analysis], names: list[str], x: str) -> None:
    """For series that hold one number a run."""
    legend, height = [], 0.8 / len(analyses)
    for place, analysis in enumerate(analyses):
        runs = (_stored(analysis, run) for run in reporting_runs(analysis))
        rows = [[np.r_[run.get(n, []), np.nan][0] for n in names] for run in runs]
        mean, low, high = analysis.estimate(np.array(rows))
        y = np.arange(len(names)) - 0.4 + height * (place + 0.5)
        colour = style.line(study, analysis.learner.label)["color"]
        legend.append((axes.barh(y, mean, 0.9 * height, color=colour), style.named(analysis)))
        axes.hlines(y, low, high, color="k", linewidth=1)
    ticks = (textwrap.fill(words(name.removeprefix(SECONDS)), 20) for name in names)
    axes.set_yticks(range(len(names)), map(style.text, ticks))
    axes.set_ylim(len(names) - 0.5, -0.5)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    style.finish(axes, study.name, x, "", note, legend)
