"""Episodes as animations, saved as GIF or MP4."""

import base64
import functools
import io
import math
import numbers
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipeline.environments.frames import episode_frames
from pipeline.errors import UserError
from pipeline.playing import play
from pipeline.policies.acting import Policy, Probabilities
from pipeline.results.given_environment import environment_of
from pipeline.results.wording import counted

MOST_FRAMES = 2000
GIF_FPS = 50
"""Browsers slow down a GIF that is faster."""
BANNER = 22
"""The height of the strip that shows the step, in pixels."""


class Gif:
    """An animation that shows itself in a notebook, and saves as a GIF or an MP4.

    Args:
        frames: RGB images (height, width, 3) of bytes, all of one size.
        note: What it shows, in words.
        fps: Frames per second. By default the whole takes about five seconds, and a GIF lingers on
            its last frame.
        steps: The step of each frame, to be written above it.
    """

    def __init__(
        self,
        frames: Sequence[np.ndarray],
        note: str = "",
        fps: float | None = None,
        steps: Sequence[int] | None = None,
    ) -> None:
        if fps is not None and not (isinstance(fps, numbers.Real) and 0.01 <= fps <= 1000):
            raise UserError(f"fps is {fps!r}; it must be a number from 0.01 to 1,000")
        if not len(frames):
            raise UserError("an animation needs at least one frame")
        self.frames, self.note, self.steps = list(frames), note, steps
        self.fps, self._lingers = fps or float(np.clip(len(frames) / 5, 10 / 3, 25)), not fps

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file whose name ends in .gif or .mp4. MP4 needs `pip install 'offtrace[video]'`."""
        kind = Path(path).suffix.lower()
        if kind not in (".gif", ".mp4"):
            raise UserError(f"cannot save an animation as {path}; end the name in .gif or .mp4")
        Path(path).write_bytes(self.content if kind == ".gif" else self._mp4())

    @functools.cached_property
    def content(self) -> bytes:
        """The GIF file. Its frames last whole hundredths of a second, which average to the rate."""
        stride = math.ceil(self.fps / GIF_FPS)
        shown = list(self._images())[::-1][::stride][::-1]
        first, *rest = (image.quantize(method=Image.Quantize.FASTOCTREE) for image in shown)
        ends = 10 * np.round(np.arange(len(shown) + 1) * 100 * stride / self.fps).astype(int)
        durations, file = np.diff(ends).tolist(), io.BytesIO()
        durations[-1] = 1000 if self._lingers else durations[-1]
        first.save(file, "gif", save_all=True, append_images=rest, duration=durations, loop=0)
        return file.getvalue()

    def _mp4(self) -> bytes:
        """H.264, which takes only even sizes."""
        try:
            import imageio_ffmpeg
        except ImportError:
            raise UserError(
                "saving as MP4 needs imageio-ffmpeg; install it with: pip install 'offtrace[video]'"
            ) from None
        with tempfile.TemporaryDirectory() as folder:
            path, size = Path(folder, "film.mp4"), [n + n % 2 for n in next(self._images()).size]
            writer = imageio_ffmpeg.write_frames(
                str(path), size, fps=self.fps, codec="libx264", quality=7, macro_block_size=2
            )
            writer.send(None)
            for image in self._images():
                margins = (0, size[1] - image.height), (0, size[0] - image.width), (0, 0)
                writer.send(np.pad(np.asarray(image), margins, "edge"))
            writer.close()
            return path.read_bytes()

    def _images(self) -> Iterator[Image.Image]:
        font = ImageFont.load_default(13)
        for number, frame in enumerate(self.frames):
            image = Image.fromarray(frame).convert("RGB")
            if self.steps is not None:
                image, picture = (
                    Image.new("RGB", (image.width, image.height + BANNER), "white"),
                    image,
                )
                image.paste(picture, (0, BANNER))
                ImageDraw.Draw(image).text((8, 4), f"step {self.steps[number]:,}", "black", font)
            yield image

    def __repr__(self) -> str:
        return f"<Gif: {len(self.frames)} frames; {self.note}>"

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.content).decode()
        return f'<img alt="animation" src="data:image/gif;base64,{data}">'


def film(
    environment: Any,
    policy: Policy | Probabilities,
    seed: int = 0,
    max_steps: int = 1000,
    frames: int = 200,
    *,
    fps: float | None = None,
    show_step: bool = True,
) -> Gif:
    """One episode of any policy.

    Args:
        environment: `study.environment`, a name or section as in a config, a Gymnasium id, or a
            Gymnasium environment.
        policy: A learner's `policy(...)`, or a function from observations (n, dimensions) to each
            action's probability (n, actions). For a Box it gives the actions themselves.
        seed: Of the start, the noise and the actions.
        max_steps: Where the episode is cut off.
        frames: At most so many, evenly spread from the start to the end.
        fps: Frames per second. By default the whole takes about five seconds.
        show_step: Write the step above each frame.

    Returns:
        The animation, which `save` writes as a GIF or an MP4.
    """
    environment = environment_of(environment)
    rows, states = play(environment, policy, seed, 0, max_steps)
    shown = spread(len(rows), frames)
    pictures = episode_frames(environment, states, rows["action"], shown)
    return Gif(pictures, outcome(rows), fps, shown if show_step else None)


def outcome(rows: np.ndarray) -> str:
    """An episode's return and length, in words."""
    ending = "terminated" if rows["terminated"][-1] else "cut off"
    steps = counted(len(rows), "step")
    return f"return {rows['reward'].sum():,.5g}, {ending} after {steps}"


def spread(last: int, frames: int, skip: int = 0) -> list[int]:
    """At most `frames` numbers up to `last`, evenly apart. `skip=1` leaves out 0."""
    if not 2 <= frames <= MOST_FRAMES:
        raise UserError(f"frames is {frames}; it must be from 2 to {MOST_FRAMES:,}")
    return np.unique(np.linspace(0, last, frames + skip).round().astype(int))[skip:].tolist()
