"""An environment's drawing as pixels."""

from typing import Any

import numpy as np

from pipeline.environments.base import Environment


def frame(environment: Environment, state: Any) -> np.ndarray:
    """RGB, (300, 400, 3)."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(Figure(figsize=(4, 3), dpi=100))
    axes = canvas.figure.add_axes((0.02, 0.02, 0.96, 0.96), xticks=[], yticks=[])
    environment.draw(axes, state)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
