"""What learners record as they train, by episode or by step, and where their time goes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.history import History
from pipeline.learners.recorder import MOST_EPISODES
from pipeline.report.figures import style, ticks
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis
from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.study import Study
from pipeline.stats import intervals, series

WORDS = {
    "episode_reward": "total reward",
    "episode_mean_reward": "mean reward per step",
    "episode_length": "length",
}
SECONDS = "seconds_"
ENDS = "episode_end"
"""The step at which each episode ended, where several environments are played at once."""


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


def series_names(study: Study, objective: str | None = None) -> list[str]:
    """The series that the chosen setting of any learner has."""
    found = (name for analysis in study.analyses(objective) for name in _names(study, analysis))
    return list(dict.fromkeys(found))


def training_curves(
    axes: Axes,
    study: Study,
    name: str = "episode_reward",
    objective: str | None = None,
    against: str = "episode",
    **options: Unpack[Options],
) -> str:
    """One series of each learner's chosen setting, on the reporting runs.

    It has a value for each episode; or, where none are played, for each checkpoint or epoch.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        name: "episode_reward", "episode_mean_reward", "episode_length", or another series that the
            learners store, such as a loss.
        objective: The one that chooses the settings; by default, the config's first.
        against: "step" draws a series of episodes against steps, so that learners have had equal
            experience at each point.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    if against not in ("episode", "step"):
        raise UserError(f"against is {against!r}. {choices(against, ['episode', 'step'])}")
    look = Look(options, study)
    analyses = [a for a in look.analyses(study, objective) if name in _names(study, a)]
    if not analyses:
        raise UserError(f"no series {name!r}. {choices(name, series_names(study, objective))}")
    curves = [series.align(_reader(study, a, name), reporting_runs(a)) for a in analyses]
    if all(curve.length == 1 for curve in curves) and name not in WORDS:
        return _bars(axes, look, study, analyses, [name], words(name))
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    # An agent may also yield a value for each checkpoint, beside those of its episodes.
    per_episode = name in WORDS or any(
        "episode_length" in _names(study, a) and a.learner.has_weights for a in analyses
    )
    if per_episode and against == "step":
        x, last = "step", int(study.steps[-1])
        readers = ((_episodes(study, a, name), reporting_runs(a)) for a in analyses)
        curves = [series.align_by_step(*reader, last) for reader in readers]
        note += " Each point is the mean of the episodes that ended since the one before."
    elif per_episode:
        x = "training episode"
    elif max(curve.length for curve in curves) == len(study.steps):
        x, counted = "step", np.arange(1, len(study.steps) + 1)
        curves = [curve._replace(x=np.interp(curve.x, counted, study.steps)) for curve in curves]
    else:
        x = "epoch"
    axis = ScoreAxis(axes)
    legend = [
        (draw_series(axis, curve, a.config, look.line(a.learner.label)), look.named(a))
        for a, curve in zip(analyses, curves, strict=True)
    ]
    return finish_series(axis, look, study.name, x, name, note, curves, legend)


def time_profile(
    axes: Axes, study: Study, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """Where a neural learner's time went, over a whole run.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        objective: The one that chooses the settings; by default, the config's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, study)
    names = [name for name in series_names(study, objective) if name.startswith(SECONDS)]
    analyses = [a for a in look.analyses(study, objective) if set(names) & set(_names(study, a))]
    if not analyses:
        raise UserError(f"no learner among {', '.join(look.learners)} records its time")
    return _bars(axes, look, study, analyses, names, "seconds for one run")


def timed_by_episode(study: Study, objective: str | None = None) -> list[tuple[Analysis, str]]:
    """Each learner's series of seconds that have more than one value."""
    return [
        (analysis, name)
        for analysis in study.analyses(objective)
        for name, values in stored_series(study, analysis, analysis.reporting.start).items()
        if name.startswith(SECONDS) and len(values) > 1
    ]


def time_by_episode(
    axes: Axes, study: Study, objective: str | None = None, **options: Unpack[Options]
) -> str:
    """Where each training episode's time went.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        objective: The one that chooses the settings; by default, the config's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, axis = Look(options, study), ScoreAxis(axes)
    timed = [
        one for one in timed_by_episode(study, objective) if one[0].learner.label in look.learners
    ]
    if not timed:
        raise UserError(f"no learner among {', '.join(look.learners)} times its episodes")
    dashes = dict(zip(sorted({name for _, name in timed}), itertools.cycle(["-", "-.", "--"])))
    curves, legend = [], []
    for a, name in timed:
        curves.append(series.align(_reader(study, a, name), reporting_runs(a)))
        line = look.line(a.learner.label) | {"linestyle": dashes[name]}
        label = f"{look.named(a)}, {words(name.removeprefix(SECONDS))}"
        legend.append((draw_series(axis, curves[-1], a.config, line), label))
    note = f"Each learner's chosen setting; {style.methods([a for a, _ in timed])}."
    return finish_series(
        axis, look, study.name, "training episode", "CPU seconds", note, curves, legend
    )


def stored_series(study: Study, analysis: Analysis, run: int) -> dict[str, np.ndarray]:
    """What the chosen setting recorded in a run, by name."""
    return series.with_mean_reward(study[analysis.learner.label].series(analysis.chosen, run))


def _names(study: Study, analysis: Analysis) -> list[str]:
    names = stored_series(study, analysis, analysis.reporting.start)
    return [name for name in names if name != ENDS]


def _reader(study: Study, analysis: Analysis, name: str) -> Callable[[int], np.ndarray]:
    return lambda run: stored_series(study, analysis, run).get(name, np.zeros(0))


def _episodes(
    study: Study, analysis: Analysis, name: str
) -> Callable[[int], tuple[np.ndarray, np.ndarray, int]]:
    """What `series.align_by_step` takes."""

    def of_run(run: int) -> tuple[np.ndarray, np.ndarray, int]:
        stored, empty = stored_series(study, analysis, run), np.zeros(0)
        ends = stored.get(ENDS, stored.get("episode_length", empty).cumsum())
        last = analysis.learner.diverged_at[analysis.chosen, run]
        if last < 0:
            stopped = len(ends) in (study.config["episodes"], MOST_EPISODES)
            last = ends[-1] if stopped else study.steps[-1]
        return stored.get(name, empty), ends, int(last)

    return of_run


def _bars(
    axes: Axes, look: Look, study: Study, analyses: list[Analysis], names: list[str], x: str
) -> str:
    """Each series' total over a run."""
    legend, height = [], 0.8 / len(analyses)
    for place, analysis in enumerate(analyses):
        runs = (stored_series(study, analysis, run) for run in reporting_runs(analysis))
        rows = [[np.sum(run[n]) if len(run.get(n, [])) else np.nan for n in names] for run in runs]
        value, low, high = analysis.estimate(np.array(rows))
        y = np.arange(len(names)) - 0.4 + height * (place + 0.5)
        colour = look.line(analysis.learner.label)["color"]
        legend.append((axes.barh(y, value, 0.9 * height, color=colour), look.named(analysis)))
        axes.hlines(y, low, high, color=style.ink(), linewidth=1)
        if analysis.too_few:
            axes.plot(np.transpose(rows), y, ".", color=style.ink(), alpha=0.4)
    parts = (look.name(name, words(name.removeprefix(SECONDS))) for name in names)
    ticks.name(axes.yaxis, range(len(names)), parts)
    axes.set_ylim(len(names) - 0.5, -0.5)
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
    return look.finish(axes, study.name, x, "", note, legend)
