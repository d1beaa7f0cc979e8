"""What learners record as they train."""

import itertools
from collections.abc import Callable
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import style, ticks
from pipeline.report.figures.episodes import WORDS, draw_series, finish_series, words
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import ScoreAxis
from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.study import Study
from pipeline.stats import series

SECONDS = "seconds_"


def series_names(study: Study, objective: str | None = None) -> list[str]:
    """Those that the chosen setting of any learner has."""
    found = (name for analysis in study.analyses(objective) for name in _names(study, analysis))
    return list(dict.fromkeys(found))


def training_curves(
    axes: Axes,
    study: Study,
    name: str = "episode_reward",
    objective: str | None = None,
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
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, study)
    analyses = [a for a in look.analyses(study, objective) if name in _names(study, a)]
    if not analyses:
        raise UserError(f"no series {name!r}. {choices(name, series_names(study, objective))}")
    curves = [series.align(_reader(study, a, name), reporting_runs(a)) for a in analyses]
    if all(curve.length == 1 for curve in curves) and name not in WORDS:
        return _bars(axes, look, study, analyses, [name], words(name))
    if any("episode_length" in _names(study, analysis) for analysis in analyses):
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
    note = f"Each learner's chosen setting; {style.methods(analyses)}."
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
    return list(stored_series(study, analysis, analysis.reporting.start))


def _reader(study: Study, analysis: Analysis, name: str) -> Callable[[int], np.ndarray]:
    return lambda run: stored_series(study, analysis, run)[name]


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
