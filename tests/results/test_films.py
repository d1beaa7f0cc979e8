import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence

from pipeline import plots
from pipeline.errors import UserError
from pipeline.results.films import BANNER

GREYS = [np.full((31, 101, 3), 8 * number, np.uint8) for number in range(30)]


@pytest.mark.parametrize("fps", [2, 30, 120])
def test_a_gif_keeps_its_frame_rate(fps):
    plots.Gif(GREYS, fps=fps).save("film.GIF")
    lasting = [frame.info["duration"] for frame in ImageSequence.Iterator(Image.open("film.GIF"))]
    assert sum(lasting) == pytest.approx(30_000 / fps, abs=10) and min(lasting) >= 20


def test_an_mp4_has_every_frame_at_its_rate():
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    plots.Gif(GREYS, fps=12).save("film.mp4")
    facts, *frames = ffmpeg.read_frames("film.mp4")
    assert (facts["codec"], facts["fps"], facts["size"]) == ("h264", 12, (102, 32))
    greys = [np.frombuffer(frame, np.uint8).mean() for frame in frames]
    np.testing.assert_allclose(greys, 8 * np.arange(30), atol=3)


def test_what_cannot_be_saved_is_refused_and_nothing_is_written(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    for name, message in (("film.mp4", r"offtrace\[video\]"), ("film.webm", ".gif or .mp4")):
        with pytest.raises(UserError, match=message):
            plots.Gif(GREYS).save(name)
    assert not list(tmp_path.iterdir())
    for fps in (0, -1, np.nan, "fast"):
        with pytest.raises(UserError, match="fps is"):
            plots.Gif(GREYS, fps=fps)


def test_a_film_shows_the_step_above_each_frame():
    def coast(seen):
        return np.array([[0, 1, 0]])

    film = plots.film("mountain_car", coast, max_steps=10, frames=3, fps=5)
    assert film.steps == [0, 5, 10] and film.fps == 5
    film.save("film.gif")
    frames = [np.array(f.convert("L")) for f in ImageSequence.Iterator(Image.open("film.gif"))]
    assert len({frame[:BANNER].tobytes() for frame in frames}) == 3
    plots.film("mountain_car", coast, max_steps=2, show_step=False).save("plain.gif")
    assert Image.open("plain.gif").height == len(frames[0]) - BANNER
