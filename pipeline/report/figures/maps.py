"""How the score depends on two swept parameters at once."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pipeline.errors import UserError
from pipeline.report.figures import scales, style, ticks
from pipeline.report.figures.lines import as_written
from pipeline.report.figures.look import Look, Options
from pipeline.report.figures.scores import BLOWN_UP, ceiling, is_wide
from pipeline.report.figures.sensitivity import (
    RACED,
    centres_of,
    quantity_of,
    scale_of,
    shown_scores,
)
from pipeline.results.analysis import Analysis, swept
from pipeline.results.study import Study
from pipeline.stats import selection

MOST_DOTS = 2000
"""The most dots of a random search in a vector file. More are drawn as an image."""


def widest_pair(analysis: Analysis) -> list[str]:
    """The two swept parameters of the chosen setting that vary together and have the most values."""
    design, applying = analysis.design, swept(analysis)
    applying = [name for name in applying if name in analysis.parameters(analysis.chosen)]
    widths = {name: len(np.unique(analysis.settings[name])) for name in applying}
    for pair in itertools.combinations(sorted(applying, key=lambda name: -widths[name]), 2):
        if pair[1] in design.group(pair[0]) and pair[0] not in design.sampled:
            continue
        inside = _having(analysis, pair)
        if all(len(np.unique(analysis.settings[name][inside])) > 1 for name in pair):
            return list(pair)
    return []


def _having(analysis: Analysis, parameters: Sequence[str]) -> np.ndarray:
    return np.all([selection.applies(analysis.settings[name]) for name in parameters], axis=0)


def parameter_map(
    axes: Axes,
    study: Study,
    label: str,
    objective: str | None = None,
    parameters: tuple[str, str] | None = None,
    **options: Unpack[Options],
) -> str:
    """The best setting for each pair of values of two parameters, and where runs diverged.

    Args:
        axes: Where to draw.
        study: From `pipeline.load`.
        label: The learner's.
        objective: By default, the config's first.
        parameters: The names of the two, across and up; by default, those with the most values.
        **options: `colours`, `labels` and `bare`, as in `Options`.

    Returns:
        The caption.
    """
    look, analysis = Look(options, study), study.analysis(label, objective)
    names = list(map(analysis.design.axis, parameters or widest_pair(analysis)))
    if not len(names) == len(set(names) & set(swept(analysis))) == 2:
        raise UserError(f"a map needs two swept parameters; {label} sweeps {swept(analysis)}")
    inside = _having(analysis, names)
    if not inside.any():
        raise UserError(f"no setting of {label} has both {names[0]} and {names[1]}")
    ranked = analysis.ranking[inside[analysis.ranking]]
    draw = _dots if set(names) & set(analysis.design.sampled) else _cells
    note = draw(axes, look, analysis, names, ranked)
    x, y = map(analysis.design.title, names)
    return look.finish(axes, f"{study.name}: {look.name(label)}", x, y, note)


def _basis(analysis: Analysis) -> str:
    if analysis.learner.raced:
        return RACED
    return f"{analysis.statistic} of {analysis.runs} reporting runs"


def _dots(axes: Axes, look: Look, analysis: Analysis, names: list[str], ranked: np.ndarray) -> str:
    """For samples, which fill no grid. Returns the figure's note."""
    ranked, raced = ranked[np.isin(ranked, analysis.tried)], analysis.learner.raced
    first = np.unique(analysis.settings[names][ranked], return_index=True)[1]
    best = ranked[np.sort(first)][::-1]  # the best are drawn last
    places: list[np.ndarray] = []
    for axis, name in zip((axes.xaxis, axes.yaxis), names, strict=True):
        column = analysis.settings[name][best]
        if name in analysis.design.sampled:
            axes.set(**{f"{'xy'[len(places)]}scale": scale_of(analysis, name)})
        else:
            column = scales.index(values := scales.in_order(column), column)
            _label(axis, analysis, name, values)
        places.append(column)
    centres, (x, y) = centres_of(analysis, shown_scores(analysis, best, raced)), places
    sound, size = np.isfinite(centres), min(50, 8000 / len(best) + 4)
    _colour(
        axes, look, centres, analysis,
        lambda **shades: axes.scatter(
            x[sound], y[sound], size, centres[sound], rasterized=len(x) > MOST_DOTS, **shades
        ),
    )  # fmt: skip
    failed = ~sound | (analysis.learner.diverged_at[best] >= 0).any(axis=1)
    axes.plot(x[failed], y[failed], "x", c=style.ink(), ms=0.7 * size**0.5, mew=0.8)
    chosen = best == analysis.chosen
    axes.plot(x[chosen], y[chosen], "*", ms=style.dot(2.5), mec="w", mfc="k", mew=0.7)
    return (
        f"The best setting at each sample; {_basis(analysis)}. Star: chosen. Cross: some runs "
        "diverged, or there is no finite score."
    )


def _cells(axes: Axes, look: Look, analysis: Analysis, names: list[str], ranked: np.ndarray) -> str:
    """For a grid. Returns the figure's note."""
    learner, (across, up) = analysis.learner, (analysis.settings[name][ranked] for name in names)
    xs, ys = scales.in_order(across), scales.in_order(up)
    cell = scales.index(ys, up) * len(xs) + scales.index(xs, across)
    filled, first = np.unique(cell, return_index=True)
    tried = np.isin(ranked[first], analysis.tried)
    filled, best = filled[tried], ranked[first[tried]]
    centres = centres_of(analysis, shown_scores(analysis, best, learner.raced))
    image = np.full((len(ys), len(xs)), np.nan)
    image.flat[filled] = centres
    edges = [np.arange(size + 1) - 0.5 for size in image.shape[::-1]]
    _colour(axes, look, image, analysis, functools.partial(axes.pcolormesh, *edges, image))

    failed = np.bincount(cell, (learner.diverged_at >= 0).sum(axis=1)[ranked], image.size)
    ran = np.bincount(cell, learner.ran.sum(axis=1)[ranked], image.size)
    size = min(style.dot(2), *(0.7 * style.points(axes) / image.shape[::-1]))
    for marker, scale, where in (
        ("X", 0.6, np.flatnonzero((failed > 0) & (failed < ran))),
        ("X", 1.3, np.flatnonzero((failed > 0) & (failed == ran))),
        ("*", 1.3, cell[ranked == analysis.chosen]),
    ):
        y, x = np.divmod(where, len(xs))
        axes.plot(x, y, marker, ms=scale * size, mec="w", mfc="k", mew=size / 17)
    for axis, name, values in zip((axes.xaxis, axes.yaxis), names, (xs, ys), strict=True):
        _label(axis, analysis, name, values)
    return (
        f"The best setting in each cell; {_basis(analysis)}. Star: chosen. Small cross: some of "
        "the cell's runs diverged, in any setting; large cross: all did."
        + " Blank: not tried, or no finite score."
        * (len(analysis.tried) < len(analysis.ranking))
    )


def _label(axis: Axis, analysis: Analysis, name: str, values: np.ndarray) -> None:
    ticks.values(axis, np.arange(len(values)), as_written(analysis, name, values))


def _colour(
    axes: Axes, look: Look, scores: np.ndarray, analysis: Analysis, draw: Callable[..., Any]
) -> None:
    """The top of the colour map is the best. `draw` takes a norm and a colour map."""
    sign, top = analysis.sign, ceiling([analysis])
    costs = -sign * scores[np.isfinite(scores)]
    if cut := bool((costs > BLOWN_UP * top).any()):
        costs = np.minimum(costs, top)
    values = -sign * costs
    norm = colors.Normalize(values.min(), values.max()) if cut else None
    if wide := is_wide(costs):
        norm = colors.SymLogNorm(costs.min() / 4, vmin=values.min(), vmax=values.max())
    shades = look.colour_map("viridis")
    mesh = draw(norm=norm, cmap=shades if sign > 0 else shades.reversed())
    extend = ("min" if sign > 0 else "max") if cut else "neither"
    bar = look.colour_bar(axes, mesh, quantity_of(analysis, analysis.learner.raced), extend=extend)
    if wide:
        ticks.costs(bar.long_axis, values)
