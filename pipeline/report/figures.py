"""Saves figures into a report's folder."""

import base64
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

# No dates, so that the same results give the same files.
METADATA: dict[str, dict[str, Any]] = {"png": {}, "pdf": {"CreationDate": None}}


class Picture(NamedTuple):
    caption: str
    files: list[str]
    data: str
    """The first file, as a URL that holds it whole."""


def embedded(caption: str, paths: list[Path]) -> Picture:
    content = base64.b64encode(paths[0].read_bytes()).decode()
    url = f"data:image/{paths[0].suffix[1:]};base64,{content}"
    return Picture(caption, [path.name for path in paths], url)


def save(folder: Path, stem: str, caption: str, draw: Callable[..., None], *given: Any) -> Picture:
    """`draw` takes an Axes, then the given arguments."""
    figure = Figure(figsize=(7.2, 4.0), dpi=130, layout="constrained")
    draw(figure.subplots(), *given)
    paths = [folder / f"{stem}.{suffix}" for suffix in METADATA]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for path in paths:
            figure.savefig(path, metadata=METADATA[path.suffix[1:]])
            figure.set_layout_engine("none")
    return embedded(caption, paths)
