"""Visitation plots as animations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pipeline.report.figures.plane import Plane
from pipeline.results.films import Gif, spread


def animate(
    draw: Callable[..., object],
    transitions: np.ndarray,
    plane: Plane,
    frames: int = 20,
    *,
    fps: float | None = None,
    show_step: bool = True,
    **options: Any,
) -> Gif:
    """A figure of more and more of the transitions.

    Args:
        draw: `plots.visit_map` or `plots.trajectories`.
        transitions: A structured array (steps,), such as `study.experience(run)`.
        plane: From `plots.plane`.
        frames: At most so many, evenly spread over the steps.
        fps: Frames per second. By default the whole takes about five seconds.
        show_step: Write the number of steps so far above each frame.
        **options: Those of `draw`, such as `colours`.

    Returns:
        The animation, which `save` writes as a GIF or an MP4.
    """
    pictures, counts = [], spread(len(transitions), frames, skip=1)
    for count in counts:
        canvas = FigureCanvasAgg(Figure(figsize=(6.4, 4), dpi=90))
        # Fixed margins, since a layout engine would make the axes jump between frames.
        canvas.figure.subplots_adjust(0.13, 0.13, 0.8, 0.85)
        draw(canvas.figure.subplots(), transitions[:count], plane, **options)
        canvas.draw()
        pictures.append(np.array(canvas.buffer_rgba())[..., :3])
    return Gif(pictures, f"{len(transitions):,} transitions", fps, counts if show_step else None)
