"""What all figures share: one colour per learner, and users' text kept as text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from pipeline.results.analysis import Analysis
from pipeline.results.notation import notation
from pipeline.stats.intervals import Estimate

# Okabe and Ito's palette for colour-blind readers, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")


def line(learners: Iterable[str], label: str) -> dict[str, Any]:
    turn, position = divmod(list(learners).index(label), len(COLOURS))
    return {"color": COLOURS[position], "linestyle": DASHES[turn % len(DASHES)]}


def text(words: object) -> str:
    """Matplotlib would read what stands between dollar signs as maths."""
    return str(words).replace("$", r"\$")


def amount(value: float) -> str:
    """A score, or a difference of two."""
    if np.isnan(value):
        return "–"
    if abs(value) >= 1e12:
        return f"{value:.3e}".replace("inf", "∞").replace("-", "\N{MINUS SIGN}")
    written = f"{value:,.1f}" if abs(value) >= 100 else f"{value:#.4g}" if value else "0"
    return written.replace("-", "\N{MINUS SIGN}")


def amounts(values: np.ndarray) -> str:
    return ", ".join(map(amount, np.sort(values)))


def named(analysis: Analysis) -> str:
    """A learner's label, and how many reporting runs of its chosen setting failed."""
    label, failed = analysis.learner.label, analysis.failed
    if analysis.withheld:
        return f"{label} (withheld where not drawn)"
    how = "diverged" if failed == analysis.diverged(analysis.chosen) else "have no finite score"
    return f"{label} ({failed} of {analysis.runs} runs {how})" if failed else label


def swept_values(analysis: Analysis, setting: int) -> dict[str, str]:
    """What sets a setting apart from the learner's others."""
    design, values = analysis.design, analysis.parameters(setting)
    return {
        design.title(name): notation(values[name], name in design.sampled)
        for name in design.swept
        if name in values
    }


def methods(analyses: Sequence[Analysis]) -> str:
    """The intervals' method and number of runs, by learner if they differ."""
    users: dict[str, list[str]] = {}
    for analysis in analyses:
        users.setdefault(analysis.method, []).append(analysis.learner.label)
    shown = "; faint: single runs" * any(a.too_few and a.runs > 1 for a in analyses)
    if len(users) == 1:
        return next(iter(users)) + shown
    methods = "; ".join(
        f"{method} ({', '.join(labels) if len(labels) <= 3 else f'{len(labels)} learners'})"
        for method, labels in users.items()
    )
    return methods + shown


def finish(
    axes: Axes, title: str, x: str, y: str, note: str, legend: Sequence[tuple[Any, str]] = ()
) -> None:
    axes.set(xlabel=text(x), ylabel=text(y))
    note, title = textwrap.fill(note, 95), text(textwrap.fill(title, 65))
    # A fixed y spares Matplotlib a search for the title's place at every draw.
    axes.set_title(title, loc="left", y=1, fontsize=11, pad=17 + 9 * note.count("\n"))
    axes.annotate(
        text(note), (0, 1), (0, 4), "axes fraction", "offset points", va="bottom", size=7.5, c="0.3"
    )
    axes.spines[["top", "right"]].set_visible(False)
    if legend:
        axes.grid(alpha=0.25)
        axes.legend(
            [handle for handle, _ in legend],
            [text(textwrap.fill(label, 32)) for _, label in legend],
            loc="upper left", bbox_to_anchor=(1.01, 1), fontsize=8.5, frameon=False,
        )  # fmt: skip


def band(
    axes: Axes,
    x: np.ndarray,
    estimate: Estimate,
    look: dict[str, Any],
    runs: np.ndarray | None = None,
) -> Any:
    """An estimate with its interval around it, or, if it has none, its runs (runs, x).

    Returns the line, for a legend.
    """
    marker, colour = "o" if len(x) == 1 else "", look["color"]
    low, high = reach(estimate, estimate.value if runs is None else runs)
    axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    if runs is not None and len(runs) > 1 and np.isnan(estimate.low).all():
        axes.plot(x, runs.T, marker=marker, ms=3, color=colour, alpha=0.35, linewidth=0.6)
    return axes.plot(x, estimate.value, marker=marker, **look)[0]


def reach(estimate: Estimate, runs: np.ndarray) -> np.ndarray:
    """The interval's ends, for drawing: an infinite one stops at the furthest finite run."""
    finite = runs[np.isfinite(runs)]
    lowest, highest = (finite.min(), finite.max()) if finite.size else (np.nan, np.nan)
    ends = np.nan_to_num([estimate.low, estimate.high], nan=np.nan, neginf=lowest, posinf=highest)
    return np.where(np.isfinite(estimate.value), ends, np.nan)


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter("{x:,.10g}")


def wide_costs(values: np.ndarray, sign: int = 1) -> bool:
    """Whether these finite values are all costs, and span orders of magnitude.

    Costs are negative where higher is better (`sign` 1), and positive where lower is (-1).
    """
    merits = sign * values
    return bool(len(merits) and merits.max() < 0 and merits.min() <= 20 * merits.max())


def cost_ticks(axis: Axis, costs: np.ndarray) -> None:
    """Ticks for a log scale over `costs`, which all have one sign."""
    least, most = np.abs(costs).min(), np.abs(costs).max()
    steps = [1, 2, 5] if most < 2000 * least else [1]
    stride = 1 + int(np.log10(most) - np.log10(least)) // 9
    ticks = np.outer(10.0 ** np.arange(-300 // stride * stride, 301, stride), steps).ravel()
    inside = np.sign(costs[0]) * ticks[(ticks <= 2 * most) & (ticks >= least / 2)]
    axis.set_major_locator(ticker.FixedLocator(inside.tolist()))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{value:,.7g}".replace("-", "\N{MINUS SIGN}"))


def fit_scale(axes: Axes, shown: Iterable[Any], sign: int = 1) -> str:
    """Use a log scale where costs span orders of magnitude. Returns words for the axis label."""
    values = np.concatenate([np.ravel(some) for some in shown])
    values = values[np.isfinite(values)]
    if not wide_costs(values, sign):
        return ""
    values = -sign * np.clip(np.abs(values), 1e-100, 1e100)  # the scale overflows beyond these
    least, most = np.abs(values).min(), np.abs(values).max()
    axes.set_ylim(*sorted([-sign * most * 2, -sign * least / 2]))
    axes.set_yscale("symlog", linthresh=least / 4)
    cost_ticks(axes.yaxis, values)
    return " (log scale)"


def measured(analysis: Analysis, what: str | None = None) -> str:
    """An axis label, such as "episodic return" or "value_error median score, lower is better"."""
    name, what = analysis.objective, what or analysis.quantity
    return (name if name.endswith(what) else f"{name} {what}") + direction(analysis)


def direction(analysis: Analysis) -> str:
    return ", lower is better" * (analysis.sign < 0)


def ceiling(analyses: Iterable[Analysis]) -> float:
    """Where to cut off errors that have blown up: a little above the chosen settings' worst."""
    curves = np.array([analysis.curve.value for analysis in analyses if analysis.sign < 0])
    return 1.5 * (float(curves[np.isfinite(curves)].max(initial=0)) or np.inf)
