"""Visitation plots as GIFs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pipeline.report.figures.plane import Plane
from pipeline.results.films import Gif, spread


def animate(
    draw: Callable[..., None],
    transitions: np.ndarray,
    plane: Plane,
    frames: int = 20,
    **options: Any,
) -> Gif:
    """`visit_map` or `trajectories`, with its options, on more and more of the transitions."""
    pictures = []
    for count in spread(len(transitions), frames, skip=1):
        canvas = FigureCanvasAgg(Figure(figsize=(6.4, 4), dpi=90))
        # Fixed margins, since a layout engine would make the axes jump between frames.
        canvas.figure.subplots_adjust(0.13, 0.13, 0.82, 0.85)
        draw(canvas.figure.subplots(), transitions[:count], plane, **options)
        canvas.draw()
        pictures.append(np.array(canvas.buffer_rgba())[..., :3])
    return Gif(pictures, f"{len(transitions):,} transitions")
