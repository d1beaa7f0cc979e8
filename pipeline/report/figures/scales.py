"""Axes for scores against the values of a parameter or a condition."""

import re
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.report.figures import style
from pipeline.results.notation import notation

BLOWN_UP, FAR = 10, 1e12
"""Multiples of the ceiling of errors: past the first an axis is cut, and none is drawn past the second."""


def in_order(values: np.ndarray) -> np.ndarray:
    """The distinct values, with the numbers in text taken as numbers: [2, 2] before [16, 16]."""
    found = np.unique(values)
    if found.dtype.kind != "U":
        return found

    def key(text: str) -> list[Any]:
        parts = re.split(r"(\d+(?:\.\d+)?)", text)
        return [float(part) if n % 2 else part for n, part in enumerate(parts)]

    return np.array(sorted(found.tolist(), key=key))


def index(values: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Where each of the column's entries is among the distinct values."""
    order = np.argsort(values)
    return order[np.searchsorted(values, column.astype(values.dtype), sorter=order)]


def capped(scores: Any, top: float) -> np.ndarray:
    """With finite scores far above the ceiling `top` brought down to where they can be drawn."""
    return np.where(np.isfinite(scores), np.minimum(scores, FAR * top), scores)


def fit_scores(axes: Axes, shown: list[Any], top: float, sign: int) -> tuple[str, str]:
    """Fit the y axis to the scores. Returns words for its label, and for the figure's note."""
    drawn = np.concatenate([np.ravel(some) for some in shown])
    drawn = drawn[np.isfinite(drawn)]
    if cut := bool((drawn > BLOWN_UP * top).any()):
        drawn = np.minimum(drawn, top)
        axes.set_ylim(min(drawn.min(), 0), top)
    return style.fit_scale(axes, [drawn], sign), " Scores that have blown up run off the top." * cut


def mark_lost(axes: Axes, x: np.ndarray, sign: int, colour: str) -> Any:
    """Arrows at the bad edge, for scores that are not finite. Returns their handle."""
    height, arrow = (0.03, "v") if sign > 0 else (0.97, "^")
    heights = np.full(len(x), height)
    return axes.plot(x, heights, arrow, c=colour, transform=axes.get_xaxis_transform())[0]


def ticks(values: np.ndarray) -> list[str]:
    written = list(map(notation, values))
    if values.dtype.kind == "f" and max(map(len, written)) > 8:
        short = [notation(value, sampled=True) for value in values]  # in full they would overlap
        written = short if len(set(short)) == len(short) else written
    return [style.text(textwrap.fill(words, 22)) for words in written]


def place(axes: Axes, values: np.ndarray, scale: str = "") -> np.ndarray:
    """Set up the x axis, and return where the sorted values lie on it.

    Numbers get the `scale` "log" or "linear". By default it follows from how they are spread.
    """
    if scale and values.dtype.kind in "if" and (scale == "linear" or values[0] > 0):
        axes.set_xscale(scale)
        return values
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
    axes.set_xticks(places[shown], ticks(values[shown]), fontsize=9)
    axes.margins(x=0.05 if numeric else 0.25)
    return places
