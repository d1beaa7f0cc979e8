"""Episodes and visitation plots as GIFs."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pipeline.environments.base import Environment
from pipeline.environments.frames import episode_frames
from pipeline.errors import UserError
from pipeline.playing import Probabilities, play
from pipeline.report.plane import Plane

MOST_FRAMES = 2000


class Gif:
    """It shows itself in a notebook, and lingers on its last frame."""

    def __init__(self, frames: Sequence[np.ndarray], note: str = "") -> None:
        self.frames, self.note = list(frames), note
        first, *rest = (
            Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames
        )
        each = int(np.clip(5000 / len(frames), 40, 300))
        durations, file = [each] * len(rest) + [1000], io.BytesIO()
        first.save(file, "gif", save_all=True, append_images=rest, duration=durations, loop=0)
        self.content = file.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.content)

    def __repr__(self) -> str:
        return f"<Gif: {len(self.frames)} frames; {self.note}>"

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.content).decode()
        return f'<img alt="animation" src="data:image/gif;base64,{data}">'


def film(
    environment: Environment,
    policy: Probabilities,
    seed: int = 0,
    max_steps: int = 1000,
    frames: int = 200,
) -> Gif:
    """One episode, in at most `frames` frames evenly spread from its start to its end."""
    rows, states = play(environment, policy, seed, 0, max_steps)
    pictures = episode_frames(environment, states, rows["action"], _spread(len(rows), frames))
    ending = "terminated" if rows["terminated"][-1] else "cut off"
    steps = f"{len(rows):,} step{'s' * (len(rows) > 1)}"
    return Gif(pictures, f"return {rows['reward'].sum():,.5g}, {ending} after {steps}")


def animate(
    draw: Callable[..., None],
    transitions: np.ndarray,
    plane: Plane,
    frames: int = 20,
    **options: Any,
) -> Gif:
    """`visit_map` or `trajectories`, with its options, on more and more of the transitions."""
    pictures = []
    for count in _spread(len(transitions), frames, skip=1):
        canvas = FigureCanvasAgg(Figure(figsize=(6.4, 4), dpi=90))
        # Fixed margins, since a layout engine would make the axes jump between frames.
        canvas.figure.subplots_adjust(0.13, 0.13, 0.82, 0.85)
        draw(canvas.figure.subplots(), transitions[:count], plane, **options)
        canvas.draw()
        pictures.append(np.array(canvas.buffer_rgba())[..., :3])
    return Gif(pictures, f"{len(transitions):,} transitions")


def _spread(last: int, frames: int, skip: int = 0) -> list[int]:
    if not 2 <= frames <= MOST_FRAMES:
        raise UserError(f"frames is {frames}; it must be from 2 to {MOST_FRAMES:,}")
    return np.unique(np.linspace(0, last, frames + skip).round().astype(int))[skip:].tolist()
