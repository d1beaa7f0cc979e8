"""How the score depends on the swept parameters."""

import itertools
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from pipeline.errors import UserError, choices
from pipeline.report.figures import style
from pipeline.results.analysis import Analysis, swept
from pipeline.results.estimates import EstimateAnalysis
from pipeline.results.study import Study
from pipeline.stats import intervals, selection

RACED = "the race's own scores, which are light, from as few as one run, and flatter the best"
BLOWN_UP, FAR = 10, 1e12
"""Multiples of the ceiling of errors: past the first an axis is cut, and none is drawn past the second."""


def swept_parameters(study: Study) -> list[str]:
    return list(dict.fromkeys(name for analysis in study.analyses() for name in swept(analysis)))


def sensitivity(
    axes: Axes, study: Study, parameter: str, objective: str | None = None, best: bool = False
) -> None:
    """The score, against one parameter.

    The other parameters keep their chosen values, or with `best` are chosen again for each value.
    """
    analyses = [analysis for analysis in study.analyses(objective) if parameter in swept(analysis)]
    if not analyses:
        raise UserError(
            f"{parameter!r} is not swept. {choices(parameter, swept_parameters(study))}"
        )
    lines = [(analysis, _line(analysis, parameter, best)) for analysis in analyses]
    columns = [_written(a, parameter, a.settings[parameter][settings]) for a, settings in lines]
    values = np.unique(np.concatenate(columns))
    places, raced = _place(axes, values), best and analyses[0].learner.raced
    legend, shown, markers, top = [], [], {}, style.ceiling(analyses)
    for turn, ((analysis, settings), column) in enumerate(zip(lines, columns, strict=True)):
        label, look = analysis.learner.label, style.line(study, analysis.learner.label)
        x = places[np.searchsorted(values, column.astype(values.dtype))]
        if values.dtype.kind in "Ub":  # names have no order, so learners stand side by side
            look["linestyle"], x = "", x + 0.3 * ((turn + 0.5) / len(lines) - 0.5)
        scores = _scores(analysis, settings, raced)
        scores = np.where(np.isfinite(scores), np.minimum(scores, FAR * top), scores)
        centres = _centres(analysis, scores)
        if not raced:
            ends = style.reach(analysis.estimate(scores.T), scores)
            axes.vlines(x, *ends, color=look["color"], alpha=0.6)
        legend.append((axes.plot(x, centres, marker="o", markersize=4, **look)[0], label))
        shown.append(centres)
        if not raced and analysis.too_few and analysis.runs > 1:
            axes.plot(x, scores, ".", color=look["color"], alpha=0.35)
            shown.append(scores)
        if (lost := np.isinf(centres)).any():
            height, arrow = (0.03, "v") if analysis.sign > 0 else (0.97, "^")
            words = "no finite score" + ", or withheld" * isinstance(analysis, EstimateAnalysis)
            markers[words] = axes.plot(
                x[lost], np.full(lost.sum(), height), arrow, c=look["color"],
                transform=axes.get_xaxis_transform(),
            )[0]  # fmt: skip
        runs = analysis.selecting if raced else analysis.reporting
        for words, marker, where in (
            ("chosen", "o", (settings == analysis.chosen) & (not analysis.undecided)),
            ("some runs diverged", "x", (analysis.learner.diverged_at[settings, runs] >= 0).any(1)),
        ):
            if (where := where & ~lost).any():
                points = x[where], centres[where]
                markers[words] = axes.plot(*points, marker, c="k", ms=9, mfc="none")[0]
    drawn = np.concatenate([np.ravel(some) for some in shown])
    drawn = drawn[np.isfinite(drawn)]
    if cut := bool((drawn > BLOWN_UP * top).any()):
        drawn = np.minimum(drawn, top)
        axes.set_ylim(min(drawn.min(), 0), top)
    y = _quantity(analyses[0], raced) + style.fit_scale(axes, [drawn], analyses[0].sign)
    others = "chosen again for each value" if best else "at their chosen values"
    if not best and any(analysis.chosen not in settings for analysis, settings in lines):
        others = f"as in the best setting that has {parameter}"
    note = f"The other parameters {others}; {RACED if raced else style.methods(analyses)}."
    if not raced and any(a.is_light(settings, a.reporting) for a, settings in lines):
        note += " Scores are the race's light ones."
    note += " Scores that have blown up run off the top." * cut
    legend += [(handle, words) for words, handle in markers.items()]
    style.finish(axes, study.name, parameter, y, note, legend)


def widest_pair(analysis: Analysis) -> list[str]:
    """Of the chosen setting's swept parameters, the two with the most values that vary together."""
    sweep, applying = analysis.config["learners"][analysis.learner.label], swept(analysis)
    applying = [name for name in applying if name in analysis.parameters(analysis.chosen)]
    for pair in itertools.combinations(sorted(applying, key=lambda name: -len(sweep[name])), 2):
        inside = _having(analysis, pair)
        if all(len(np.unique(analysis.settings[name][inside])) > 1 for name in pair):
            return list(pair)
    return []


def _having(analysis: Analysis, parameters: Sequence[str]) -> np.ndarray:
    return np.all([selection.applies(analysis.settings[name]) for name in parameters], axis=0)


def _written(analysis: Analysis, parameter: str, stored: np.ndarray) -> np.ndarray:
    return np.array([analysis.written(parameter, value) for value in stored.tolist()])


def parameter_map(
    axes: Axes,
    study: Study,
    label: str,
    objective: str | None = None,
    parameters: tuple[str, str] | None = None,
) -> None:
    """The best setting for each pair of values, and where runs diverged."""
    analysis = study.analysis(label, objective)
    names, learner = list(parameters or widest_pair(analysis)), analysis.learner
    if not len(names) == len(set(names) & set(swept(analysis))) == 2:
        raise UserError(f"a map needs two swept parameters; {label} sweeps {swept(analysis)}")
    inside = _having(analysis, names)
    if not inside.any():
        raise UserError(f"no setting of {label} has both {names[0]} and {names[1]}")
    ranked = analysis.ranking[inside[analysis.ranking]]
    (xs, column), (ys, row) = (
        np.unique(analysis.settings[name][ranked], return_inverse=True) for name in names
    )
    cell = row * len(xs) + column
    filled, first = np.unique(cell, return_index=True)
    tried = np.isin(ranked[first], analysis.tried)
    filled, best = filled[tried], ranked[first[tried]]
    centres = _centres(analysis, _scores(analysis, best, learner.raced))
    image = np.full((len(ys), len(xs)), np.nan)
    image.flat[filled] = centres
    top = style.ceiling([analysis])
    cut = bool((np.isfinite(image) & (image > BLOWN_UP * top)).any())
    image[cut & np.isfinite(image) & (image > top)] = top
    quantity = _quantity(analysis, learner.raced)
    _colour(axes, image, quantity, analysis.sign, cut)

    failed = np.bincount(cell, (learner.diverged_at >= 0).sum(axis=1)[ranked], image.size)
    ran = np.bincount(cell, learner.ran.sum(axis=1)[ranked], image.size)
    size = min(12, 130 / max(image.shape))
    for marker, scale, where in (
        ("X", 0.6, np.flatnonzero((failed > 0) & (failed < ran))),
        ("X", 1.3, np.flatnonzero((failed > 0) & (failed == ran))),
        ("*", 1.3, cell[ranked == analysis.chosen]),
    ):
        y, x = np.divmod(where, len(xs))
        axes.plot(x, y, marker, ms=scale * size, mec="w", mfc="k", mew=0.7)
    for axis, name, values in zip((axes.xaxis, axes.yaxis), names, (xs, ys), strict=True):
        shown = range(0, len(values), -(-len(values) // 10))
        axis.set_ticks(shown, _ticks(_written(analysis, name, values[shown])), fontsize=9)
    basis = RACED if learner.raced else f"{analysis.statistic} of {analysis.runs} reporting runs"
    note = (
        f"The best setting in each cell; {basis}. Star: chosen. Small cross: some of the cell's "
        "runs diverged, in any setting; large cross: all did."
        + " Blank: not tried, or no finite score."
        * (len(analysis.tried) < len(analysis.ranking))
    )
    style.finish(axes, f"{study.name}: {label}", names[0], names[1], note)


def _colour(axes: Axes, image: np.ndarray, quantity: str, sign: int, cut: bool) -> None:
    """Brighter is better. With `cut`, the greatest value stands for all above it."""
    values, norm = image[np.isfinite(image)], None
    if wide := style.wide_costs(values, sign):
        norm = colors.SymLogNorm(np.abs(values).min() / 4, vmin=values.min(), vmax=values.max())
    edges = (np.arange(size + 1) - 0.5 for size in image.shape[::-1])
    mesh = axes.pcolormesh(*edges, image, norm=norm, cmap="viridis" if sign > 0 else "viridis_r")
    bar = axes.figure.colorbar(
        mesh, ax=axes, label=style.text(quantity), extend="max" if cut else "neither"
    )
    if wide:
        style.cost_ticks(bar.long_axis, values)


def _line(analysis: Analysis, parameter: str, best: bool) -> np.ndarray:
    settings, ranking = analysis.settings, analysis.ranking
    if best:
        return selection.best_of_each(settings[parameter], ranking, analysis.tried)
    return analysis.design.slice(settings, ranking, parameter)


def _scores(analysis: Analysis, settings: np.ndarray, raced: bool) -> np.ndarray:
    """(settings, runs). Beyond the slices through its winner, a race has selection runs only."""
    if raced:
        return analysis.selection_scores[settings]
    return analysis.scores(settings, analysis.reporting)


def _centres(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """The median or mean of the runs that each setting has."""
    method = analysis.config["interval"]
    return np.array([intervals.centre(row[~np.isnan(row)], method) for row in scores])


def _quantity(analysis: Analysis, raced: bool) -> str:
    return style.measured(analysis, f"{analysis.statistic} score{' in the race' * raced}")


def _ticks(values: np.ndarray) -> list[str]:
    if values.dtype.kind == "f" and (np.frexp(values)[0] == 0.5).all() and values.min() < 1 / 16:
        return [style.power_of_two(value) for value in values]
    if values.dtype.kind == "f" and max(map(len, map(style.number, values.tolist()))) > 8:
        short = [f"{value:.3g}" for value in values]  # in full they would overlap
        if len(set(short)) == len(short):
            return short
    return [style.text(textwrap.fill(style.number(value), 22)) for value in values.tolist()]


def _place(axes: Axes, values: np.ndarray) -> np.ndarray:
    """Set up the x axis, and return where the sorted values lie on it."""
    numeric = values.dtype.kind == "f"
    wide = numeric and values[values > 0].max(initial=0) >= 4 * values[values > 0].min(
        initial=np.inf
    )
    if wide and values[0] > 0:
        axes.set_xscale("log", base=2)
        axes.minorticks_off()
    elif numeric and not wide:
        return values
    places = values if wide and values[0] > 0 else np.arange(len(values))
    spread = np.log(places) if places is values else places
    shown = [0]
    for index in range(1, len(values)):
        if spread[index] - spread[shown[-1]] >= np.ptp(spread) / 10:
            shown.append(index)
    axes.set_xticks(places[shown], _ticks(values[shown]), fontsize=9)
    axes.margins(x=0.05 if numeric else 0.25)
    return places
