"""Ticks that keep apart however small the axes are."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from pipeline.report.figures import fonts, style
from pipeline.results.notation import SUPERSCRIPTS, notation

PLAIN = {raised: plain for plain, raised in SUPERSCRIPTS.items()}


def _capacity(axis: Any, width: float) -> float:
    """How many labels fit along the axis. Their `width` is a multiple of the font's size."""
    across = axis.axis_name == "x"
    points = style.points(axis.axes)[0 if across else 1]
    return points / axis.majorTicks[0].label1.get_size() / (width + 0.9 if across else 1.7)


class Marks(ticker.Locator):
    """As many of the labelled places as fit."""

    def __init__(self, labels: Mapping[float, str]) -> None:
        self.labels = dict(sorted(labels.items()))
        self.width = max(map(fonts.width, labels.values()), default=1)

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        scaled = axis.get_transform().transform(np.r_[axis.get_view_interval(), list(self.labels)])
        gap = abs(scaled[1] - scaled[0]) / max(_capacity(axis, self.width), 1)
        shown, last = [], -np.inf
        for place, at in zip(self.labels, scaled[2:], strict=True):
            if at - last >= gap:
                shown.append(place)
                last = at
        return shown

    def label(self, place: float, _: object = None) -> str:
        return self.labels.get(place, f"{place:g}")


class WholeNumbers(ticker.MaxNLocator):
    def __init__(self) -> None:
        super().__init__(integer=True, steps=[1, 2, 2.5, 5, 10])

    def tick_values(self, vmin: float, vmax: float) -> Any:
        width = fonts.width(f"{max(abs(vmin), abs(vmax)):,.0f}")
        self.set_params(nbins=int(np.clip(_capacity(self.axis, width), 2, 6)))
        return super().tick_values(vmin, vmax)


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(WholeNumbers())
    axis.set_major_formatter("{x:,.10g}")


def mark(axis: Axis, places: Iterable[float], labels: Iterable[str]) -> None:
    """Label these places, or as many as fit."""
    marks = Marks(dict(zip(places, map(typeset, labels), strict=True)))
    axis.set_major_locator(marks)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(marks.label)


def name(axis: Axis, places: Iterable[float], names: Iterable[str], width: int = 13) -> None:
    """Label every one of these places: a name that is left out could not be guessed."""
    labels = [style.text(style.wrap(words, width)) for words in names]
    axis.set_ticks(list(places), labels)
    if not (words := "".join(labels)).isascii():
        fonts.cover(axis.get_ticklabels(), words)


def values(axis: Axis, places: np.ndarray, shown: np.ndarray) -> None:
    """Label places with a parameter's sorted values."""
    written = list(map(notation, shown))
    if shown.dtype.kind not in "if":
        stride = -(-len(places) // 10)
        return name(axis, places[::stride], written[::stride])
    if max(map(len, written)) > 8:
        short = [notation(value, sampled=True) for value in shown]
        written = short if len(set(short)) == len(short) else written
    return mark(axis, places.tolist(), written)


def costs(axis: Axis, shown: np.ndarray) -> None:
    """For a log scale over these costs, which all have one sign."""
    least, most = np.abs(shown).min(), np.abs(shown).max()
    steps = [1, 2, 5] if most < 200 * least else [1]
    stride = 1 + int(np.log10(most) - np.log10(least)) // 9
    sizes = np.outer(10.0 ** np.arange(-300 // stride * stride, 301, stride), steps).ravel()
    places = (np.sign(shown[0]) * sizes[(sizes <= 2 * most) & (sizes >= least / 2)]).tolist()
    mark(axis, places, (f"{place:,.7g}".replace("-", "\N{MINUS SIGN}") for place in places))


def typeset(number: str) -> str:
    """A power as maths, where LaTeX or the style's font has no raised digits."""
    if not (power := re.fullmatch("(.+?)([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)", number)):
        return number
    if not matplotlib.rcParams["text.usetex"] and not fonts.lacking("⁻⁰⁴⁹"):
        return number
    base = power[1].replace("×", r"{\times}")
    return rf"$\mathdefault{{{base}^{{{power[2].translate(PLAIN)}}}}}$"
