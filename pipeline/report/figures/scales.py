"""Axes for a parameter's or a condition's values."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.report.figures import ticks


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


def place(axes: Axes, values: np.ndarray, scale: str = "") -> np.ndarray:
    """Set up the x axis, and return where the sorted values lie on it.

    Numbers get the `scale` "log" or "linear". By default it follows from how they are spread.
    """
    if scale and values.dtype.kind in "if" and (scale == "linear" or values[0] > 0):
        axes.set_xscale(scale)
        return values
    numeric = values.dtype.kind == "f"
    sizes = values[values > 0] if numeric else np.zeros(0)
    wide = sizes.max(initial=0) >= 4 * sizes.min(initial=np.inf)
    if numeric and not wide:
        return values
    if wide and values[0] > 0:
        # An earlier panel that shares the axis keeps its ticks.
        earlier = getattr(axes.xaxis.get_major_locator(), "labels", {})
        marked = np.union1d(values, list(earlier) if axes.get_xscale() == "log" else [])
        axes.set_xscale("log", base=2)
        ticks.values(axes.xaxis, marked, marked)
        return values
    ticks.values(axes.xaxis, places := np.arange(len(values)), values)
    axes.margins(x=0.05 if numeric else 0.25)
    return places
