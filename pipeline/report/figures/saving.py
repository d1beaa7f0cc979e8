"""Saves figures into a report's folder."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import patheffects, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.text import Text
from PIL import Image

from pipeline.report.figures import fonts

# No dates, so that the same results give the same files.
METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
SETTINGS: Any = {"pdf.fonttype": 42, "svg.hashsalt": "offtrace"}
"""Journals refuse Type 3 fonts, and the salt makes an SVG's ids repeat."""
WIDTH, HEIGHT, LINE = 7.2, 4.0, 0.21
"""In inches; the last is for a line of a legend."""


class Picture(NamedTuple):
    caption: str
    files: list[str]
    """Its names in the report's folder, one for each format. The page shows the first."""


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
    with rc_context(SETTINGS):
        figure = Figure(figsize=(WIDTH, HEIGHT), dpi=130, layout=TightLayoutEngine(pad=0.5))
        canvas = _canvas()
        canvas.figure, figure.canvas = figure, canvas
        draw(axes := figure.subplots(), *given)
        _choose_fonts(figure)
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
                figure.savefig(path, metadata=METADATA[path.suffix[1:]])
    return Picture(caption, [path.name for path in paths])


@functools.cache
def _canvas() -> FigureCanvasAgg:
    """One for all figures, since it remembers the size of each text."""
    return FigureCanvasAgg(Figure())


def _lines(axes: Axes) -> int:
    """How many lines of text stand above one another at the side."""
    legend = axes.get_legend()
    columns = [legend.get_texts() if legend else [], axes.get_yticklabels()]
    return max(sum(text.get_text().count("\n") + 1 for text in texts) for texts in columns)


def _choose_fonts(figure: Figure) -> None:
    """Matplotlib would embed a font with PostScript outlines as if it were TrueType.

    So a text that may use such a font is drawn as shapes.
    """
    texts = [text for text in figure.findobj(Text) if text.get_text() and not text.get_usetex()]
    fonts.cover(texts)
    files = functools.cache(fonts.files)
    for text in texts:
        if not all(path.lower().endswith(".ttf") for path in files(text.get_fontproperties())):
            text.set_path_effects(text.get_path_effects() or [patheffects.Normal()])
