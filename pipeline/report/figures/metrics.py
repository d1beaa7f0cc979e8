"""What rules name with `metric`: over the chosen settings' runs, and on the way to a divergence."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import style, ticks
from pipeline.report.figures.look import Look, Options
from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.metrics import Windows
from pipeline.results.notation import SUPERSCRIPTS
from pipeline.results.stored_learner import StoredLearner
from pipeline.results.study import Study

WINDOWS, MOST_RUNS = 100, 5
SECONDS = 1.0
"""Caps a learner's runs by an estimate of their cost, so results repeat."""
HUGE = 1e12
WORDS = {"td_error": "TD error", "rho": "importance ratio", "followon": "follow-on trace"}


def words(name: str) -> str:
    return WORDS.get(name, name)


def seconds(learner: StoredLearner, setting: int) -> float:
    """Roughly what it takes to learn a cell again by itself."""
    experiment = learner.experiment
    grid = experiment.grids[learner.label]
    variant = grid.variants[grid.locate(setting)[0]]
    profile = variant.learner.profile(variant.recipe, 1, experiment.source, learner.steps)
    return 4 * profile.seconds + 1e-7 * experiment.steps


def metric_names(study: Study, labels: Sequence[str], objective: str | None = None) -> list[str]:
    """The metrics that the chosen setting of any of these learners has."""
    runs = (run for label in labels for run in _runs(study, study.analysis(label, objective)))
    return list(dict.fromkeys(name for run in runs for name in run.means))


def metric_curves(
    axes: Axes,
    study: Study,
    name: str = "td_error",
    objective: str | None = None,
    **options: Unpack[Options],
) -> str:
    """The size of one metric over time, for each learner's chosen setting.

    A few reporting runs of each are learned again.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        name: What a rule records with `metric`, such as "td_error", "rho" or "emphasis".
        objective: The one that chooses the settings; by default, the config's first.
        **options: `learners`, `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look = Look(options, study)
    chosen = {a.learner.label: a.chosen for a in look.analyses(study, objective)}
    labels = [label for label, setting in chosen.items() if study[label].is_stepwise(setting)]
    if name not in (known := metric_names(study, labels, objective)):
        raise UserError(f"no metric {name!r}. {choices(name, known)}")
    curves, counts, edges = {}, set(), _even_edges(study[labels[0]])
    for label in labels:
        runs = _runs(study, study.analysis(label, objective))
        if runs := [run for run in runs if name in run.means]:
            typical = np.ma.median(np.ma.masked_invalid([run.means[name] for run in runs]), axis=0)
            peaks = np.fmax.reduce([run.peaks[name] for run in runs])
            curves[label] = np.ma.filled(typical, np.nan), peaks
            counts.add(len(runs))
    height, scale = _size_axis(axes, np.array(list(curves.values())))
    legend, middles = [], (edges[:-1] + 1 + edges[1:]) / 2
    for label, (typical, peaks) in curves.items():
        line: Any = {"marker": "o" * (len(middles) == 1)} | look.line(label)
        axes.plot(middles, height(peaks), ":", color=line["color"], linewidth=style.width(0.6))
        curve = axes.plot(middles, height(typical), **line)[0]
        legend.append((curve, look.named(study.analysis(label, objective))))
    runs_shown = " or ".join(map(str, sorted(counts)))
    note = (
        f"Each learner's chosen setting, on {runs_shown} reporting run{'s' * (max(counts) > 1)}. "
        f"Solid: the root mean square over {np.diff(edges).max():,} steps, in the median of the "
        "runs that got so far. Dotted: the largest size in any of them."
    )
    ticks.whole_numbers(axes.xaxis)
    axes.margins(x=0)
    return look.finish(
        axes, study.name, "step", f"size of {look.name(name, words(name))}{scale}", note, legend
    )


def divergence(
    axes: Axes, study: Study, label: str, setting: int, run: int, **options: Unpack[Options]
) -> str:
    """Every metric of a run that diverged or grew without bound, from well before any ran away.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner's.
        setting: Its number, as from `study[label].setting(...)`.
        run: One for which `study[label].diverged_at[setting, run]` is a step, or whose curve
            gets worse without bound.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, learner = Look(options, study), study[label]
    if (last := int(learner.diverged_at[setting, run])) >= 0:
        first, fate = _calm(learner, setting, run, last), f"diverged at step {last:,}"
    elif any(learner.analysis(name).runs_away(setting, run) for name in study.objectives):
        first, last, fate = 0, learner.most_steps, "grows without bound"
    else:
        raise UserError(f"setting {setting} of {label} did not diverge in run {run}")
    edges = np.unique(np.linspace(first, last, WINDOWS + 1).astype(int))
    learner.measure(setting, run, windows := Windows(edges, magnitudes=True))
    peaks = windows.peaks
    height, scale = _size_axis(axes, np.array([peaks[name] for name in shown(study, peaks)]))
    legend = []
    for place, name in enumerate(shown(study, peaks)):  # grey, since colours stand for learners
        colour = style.ink(1 - 0.25 * ((place - 1) % 3)) if place else look.line(label)["color"]
        line: Any = {"color": colour, "linestyle": style.DASHES[place % 4], "lw": style.width(0.87)}
        curve = axes.plot(edges[1:], height(peaks[name]), marker="o" * (last == 1), **line)[0]
        legend.append((curve, look.name(name, words(name))))
    values = style.swept_values(study.analysis(label), setting)
    swept = "".join(f", {key} {value}" for key, value in values.items())
    note = f"Setting {setting}{swept}; run {run}, which {fate}."
    if (window := np.diff(edges).max()) > 1:
        note += f" Each point is the largest size in up to {window:,} steps."
    ticks.whole_numbers(axes.xaxis)
    return look.finish(
        axes, f"{study.name}: {look.name(label)}", "step", f"size{scale}", note, legend
    )


def shown(study: Study, names: Iterable[str]) -> list[str]:
    """Not the reward, nor the importance ratio online, which is 1. The TD error comes first."""
    return sorted(
        (name for name in names if name not in ["reward", *["rho"] * study.online]),
        key="td_error".__ne__,
    )


def _calm(learner: StoredLearner, setting: int, run: int, last: int) -> int:
    """A step three times as far from the divergence as the first at which a metric was `HUGE`."""
    left = np.unique(np.geomspace(1, last, WINDOWS).round().astype(int))[::-1]
    learner.measure(setting, run, windows := Windows(np.r_[last - left, last], magnitudes=True))
    wild = np.any([peaks > HUGE for peaks in windows.peaks.values()], axis=0)
    return max(last - 3 * int(left[wild].max(initial=WINDOWS)), 0)


def _runs(study: Study, analysis: Analysis) -> list[Windows]:
    learner, setting = study[analysis.learner.label], analysis.chosen
    count = np.clip(int(SECONDS / seconds(learner, setting)), 1, MOST_RUNS)
    return [_measured(learner, setting, run) for run in reporting_runs(analysis)[:count]]


@functools.lru_cache(maxsize=16 * MOST_RUNS)
def _measured(learner: StoredLearner, setting: int, run: int) -> Windows:
    learner.measure(setting, run, windows := Windows(_even_edges(learner), magnitudes=True))
    return windows


def _even_edges(learner: StoredLearner) -> np.ndarray:
    steps = learner.most_steps
    return np.r_[np.arange(0, steps, -(-steps // WINDOWS)), steps]


def _size_axis(axes: Axes, sizes: np.ndarray) -> tuple[Any, str]:
    """Sets up the y axis. Gives a function from sizes to heights, and words for the label.

    Past `HUGE`, the exponent itself goes on a log scale, so that what came before still shows.
    """
    seen = sizes[(sizes > 0) & np.isfinite(sizes)]
    if not len(seen) or seen.max() < 20 * seen.min():
        return lambda some: some, ""
    if seen.max() < HUGE:
        axes.set_yscale("log", nonpositive="mask")
        axes.set_ylim(max(seen.min(), 1e-12 * seen.max()) / 2, 2 * seen.max())
        return lambda some: some, style.LOG

    def height(some: np.ndarray) -> np.ndarray:
        return np.arcsinh(np.log10(np.where(some > 0, some.clip(1e-3, 1e308), np.nan)) / 2)

    exponents = np.array([-3, -1, 0, 1, 3, 10, 30, 100, 300])
    powers = ("10" + str(exponent).translate(SUPERSCRIPTS) for exponent in exponents)
    ticks.mark(axes.yaxis, height(10.0**exponents).tolist(), powers)
    axes.set_ylim(height(seen).min() - 0.2, height(seen).max() + 0.2)
    return height, " (compressed log scale)"
