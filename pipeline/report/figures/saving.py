"""Saves figures into a report's folder."""

import base64
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from PIL import Image

from pipeline.report.figures import fonts, style

# No dates, so that the same results give the same files.
METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
WIDTH, HEIGHT, LINE = 7.2, 4.0, 0.21
"""In inches; the last is for a line of a legend."""


class Picture(NamedTuple):
    caption: str
    files: list[str]
    data: str
    """The first file, as a URL that holds it whole."""


def embedded(caption: str, paths: list[Path]) -> Picture:
    content = base64.b64encode(paths[0].read_bytes()).decode()
    url = f"data:image/{paths[0].suffix[1:]};base64,{content}"
    return Picture(caption, [path.name for path in paths], url)


def save(
    folder: Path,
    stem: str,
    caption: str,
    draw: Callable[..., object],
    *given: Any,
    formats: Sequence[str] = ("png", "pdf"),
) -> Picture:
    """`draw` takes an Axes, then the given arguments."""
    paths = [folder / f"{stem}.{suffix}" for suffix in formats]
    with rc_context(_settings()):
        figure = Figure(figsize=(WIDTH, HEIGHT), dpi=130, layout=TightLayoutEngine(pad=0.5))
        canvas = _canvas()
        canvas.figure, figure.canvas = figure, canvas
        draw(axes := figure.subplots(), *given)
        fonts.prepare(figure)
        figure.set_figheight(max(figure.get_figheight(), 1.4 + LINE * _lines(axes)))
        # Laid out once, here: with a layout engine in place, each format would be drawn twice.
        figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
        figure.set_layout_engine(None)
        for path in paths:
            if path.suffix == ".png":
                canvas.draw()
                pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
                pixels.save(path, compress_level=3, dpi=(figure.dpi, figure.dpi))
            else:
                Figure.savefig(figure, path, metadata=METADATA[path.suffix[1:]])
    return embedded(caption, paths)


@functools.cache
def _canvas() -> FigureCanvasAgg:
    """One for all figures, since it remembers the size of each text."""
    return FigureCanvasAgg(Figure())


def _lines(axes: Axes) -> int:
    """How many lines of text stand above one another at the side."""
    legend = axes.get_legend()
    columns = [legend.get_texts() if legend else [], axes.get_yticklabels()]
    return max(sum(text.get_text().count("\n") + 1 for text in texts) for texts in columns)


def _settings() -> Any:
    """The salt makes an SVG's ids repeat."""
    own_font = style.styled("font.family", "font.sans-serif", "text.usetex")
    family = {} if own_font else {"font.family": fonts.quick_family()}
    return {"svg.hashsalt": "offtrace"} | fonts.TRUETYPE | family
