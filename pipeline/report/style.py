"""What all figures share: one colour per learner, and users' text kept as text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from pipeline.stats.analysis import Analysis

# Okabe and Ito's palette for colour-blind readers, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")


def line(learners: Iterable[str], label: str) -> dict[str, Any]:
    turn, position = divmod(list(learners).index(label), len(COLOURS))
    return {"color": COLOURS[position], "linestyle": DASHES[turn % len(DASHES)]}


def text(words: object) -> str:
    """Matplotlib would read what stands between dollar signs as maths."""
    return str(words).replace("$", r"\$")


def number(value: Any) -> str:
    """Short, yet distinct for distinct values."""
    if not isinstance(value, float):
        return str(value)
    mantissa, exponent = np.frexp(value)
    if mantissa == 0.5 and exponent < -3:
        return "2" + str(exponent - 1).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return repr(float(value)).removesuffix(".0")


def methods(analyses: Sequence[Analysis]) -> str:
    """The intervals' method and number of runs, by learner if they differ."""
    users: dict[str, list[str]] = {}
    for analysis in analyses:
        users.setdefault(analysis.method, []).append(analysis.learner.label)
    return "; ".join(
        method + f" ({', '.join(labels)})" * (len(users) > 1) for method, labels in users.items()
    )


def finish(
    axes: Axes, title: str, x: str, y: str, note: str, legend: Sequence[tuple[Any, str]] = ()
) -> None:
    axes.set(xlabel=text(x), ylabel=text(y))
    note = textwrap.fill(note, 105)
    axes.set_title(text(title), loc="left", fontsize=11, pad=17 + 9 * note.count("\n"))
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


def fit_returns(axes: Axes, means: Iterable[np.ndarray]) -> str:
    """Use a log scale where costs span orders of magnitude. Returns words for the axis label."""
    values = np.concatenate([np.ravel(mean) for mean in means])
    values = values[np.isfinite(values)]
    if not len(values) or values.max() >= 0 or values.min() > 20 * values.max():
        return ""
    axes.set_yscale("symlog", linthresh=-values.max() / 4)
    axes.set_ylim(values.min() * 2, values.max() / 2)
    ticks = -np.outer(10.0 ** np.arange(-9, 12), [1, 2, 5]).ravel()
    axes.yaxis.set_major_locator(ticker.FixedLocator(ticks.tolist()))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}".replace("-", "\N{MINUS SIGN}"))
    return " (log scale)"
