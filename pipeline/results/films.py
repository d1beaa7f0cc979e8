"""Episodes as GIFs."""

import base64
import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.environments.base import Environment
from pipeline.environments.frames import episode_frames
from pipeline.errors import UserError
from pipeline.playing import Probabilities, play
from pipeline.policies.acting import Policy

MOST_FRAMES = 2000


class Gif:
    """An animation that shows itself in a notebook, and lingers on its last frame."""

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
    policy: Policy | Probabilities,
    seed: int = 0,
    max_steps: int = 1000,
    frames: int = 200,
) -> Gif:
    """One episode, in at most `frames` frames evenly spread from its start to its end."""
    rows, states = play(environment, policy, seed, 0, max_steps)
    pictures = episode_frames(environment, states, rows["action"], spread(len(rows), frames))
    return Gif(pictures, outcome(rows))


def outcome(rows: np.ndarray) -> str:
    """An episode's return and length, in words."""
    ending = "terminated" if rows["terminated"][-1] else "cut off"
    steps = f"{len(rows):,} step{'s' * (len(rows) > 1)}"
    return f"return {rows['reward'].sum():,.5g}, {ending} after {steps}"


def spread(last: int, frames: int, skip: int = 0) -> list[int]:
    """At most `frames` numbers up to `last`, evenly apart. `skip=1` leaves out 0."""
    if not 2 <= frames <= MOST_FRAMES:
        raise UserError(f"frames is {frames}; it must be from 2 to {MOST_FRAMES:,}")
    return np.unique(np.linspace(0, last, frames + skip).round().astype(int))[skip:].tolist()
