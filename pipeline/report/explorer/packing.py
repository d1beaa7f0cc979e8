"""Text and numbers, made small enough for a page. templates/charts.js unpacks them."""

import base64
import functools
import importlib.metadata
import json
import zlib
from typing import Any

import numpy as np

SCRIPTS = ("bokeh", "bokeh-api")


def packed(text: str) -> str:
    """Deflated, in base 64. No label inside can then end the element that holds it."""
    return base64.b64encode(zlib.compress(text.encode(), 4)).decode()


def packed_json(data: Any) -> str:
    return packed(json.dumps(data, separators=(",", ":"), allow_nan=False))


@functools.cache
def library() -> str:
    """BokehJS with its licence, from Bokeh's own files, which spares importing it."""
    folder: Any = importlib.metadata.distribution("bokeh").locate_file("bokeh/server/static/js")
    return packed("\n".join((folder / f"{name}.min.js").read_text("utf-8") for name in SCRIPTS))


def numbers(values: Any) -> Any:
    """Nested lists, rounded as `amount` does: to four digits, or more to reach the first decimal.

    JSON has no infinity, so what is not finite becomes the text that JavaScript reads as it.
    """
    values = np.asarray(values, float)
    with np.errstate(all="ignore"):
        size = np.floor(np.log10(np.abs(values)))
        decimals = np.where((size >= 2) & (size < 12), 1, 3 - size)
        scaled = values * 10**decimals
        rounded = np.round(scaled) / 10**decimals
        written = np.where(np.isfinite(rounded), rounded, values).astype(object)
        ties = (
            np.abs(scaled % 1 - 0.5) < 1e-6
        )  # means often end in 5; only Python rounds them exactly
    written[ties] = list(map(round, values[ties].tolist(), decimals[ties].astype(int).tolist()))
    written[np.isnan(values)] = "NaN"
    written[values == np.inf], written[values == -np.inf] = "Infinity", "-Infinity"
    return written.tolist()
