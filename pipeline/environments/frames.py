"""An environment's drawing as pixels."""

import contextlib
import functools
import os
import reprlib
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pipeline.core import tracebacks
from pipeline.environments.base import Environment, State
from pipeline.environments.gymnasium_id import GymnasiumId
from pipeline.errors import UserError

LEAST_PIXELS = 100
OPENGL_TRIAL = """
import mujoco
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer

model = mujoco.MjModel.from_xml_string("<mujoco/>")
MujocoRenderer(model, mujoco.MjData(model), width=8, height=8).render("rgb_array")
"""


def draws(environment: Environment) -> bool:
    return type(environment).draw is not Environment.draw


def frame(environment: Environment, state: Any) -> np.ndarray:
    """RGB, (300, 400, 3)."""
    return _drawn(environment, [state])[0]


def episode_frames(
    environment: Environment, states: Sequence[State], actions: np.ndarray, steps: Sequence[int]
) -> list[np.ndarray]:
    """RGB after each of these numbers of steps, which must rise."""
    if draws(environment):
        return _drawn(environment, [states[step] for step in steps])
    if isinstance(environment, GymnasiumId):
        return rendered(environment, states, actions, steps)
    raise UserError(f"{environment.name} has no `draw` method")


def _drawn(environment: Environment, states: Iterable[Any]) -> list[np.ndarray]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas, frames = FigureCanvasAgg(Figure(figsize=(4, 3), dpi=100)), []
    for state in states:
        axes = canvas.figure.add_axes((0.02, 0.02, 0.96, 0.96), xticks=[], yticks=[])
        environment.draw(axes, state)
        canvas.draw()
        frames.append(np.array(canvas.buffer_rgba())[..., :3])
        axes.remove()
    return frames


def rendered(
    environment: GymnasiumId,
    states: Sequence[State],
    actions: np.ndarray,
    steps: Sequence[int],
    mode: str = "rgb_array",
) -> list[Any]:
    """A table's state is set; any other id plays the episode again from its seed.

    A restored emulator would not restore its screen.
    """
    import gymnasium

    inner: Any = vars(environment)["inner"]
    if mode not in inner.metadata.get("render_modes", ()):
        raise UserError(f"{environment.id} has no render mode {mode}")
    if not _has_screen():
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame prints an error about screens
    if hasattr(inner.unwrapped, "mujoco_renderer"):
        if not (backend := _opengl_backend(os.environ.get("MUJOCO_GL"))):
            raise UserError(
                f"MuJoCo cannot draw {environment.id} without OpenGL; install EGL or OSMesa "
                "(on Debian, libegl1 or libosmesa6), and let MUJOCO_GL be unset, egl or osmesa"
            )
        os.environ["MUJOCO_GL"] = backend
    frames, done = [], 0
    with contextlib.closing(environment.make(render_mode=mode)) as shown:
        try:
            shown.reset(seed=int(states[0][0]))
            for step in steps:
                if environment.explicit_state:
                    shown.unwrapped.s = int(states[step][0])
                else:
                    for action in actions[done:step]:
                        shown.step(environment.gymnasium_action(action.tolist()))
                frames.append(pixels(shown.render()) if mode == "rgb_array" else shown.render())
                done = step
        except gymnasium.error.DependencyNotInstalled as error:
            fix = "install pygame with: pip install 'offtrace[video]'"
            cause = fix if "pygame" in str(error) else error
            raise UserError(f"Gymnasium cannot draw {environment.id}: {cause}") from None
        except UserError:
            raise
        except Exception as error:
            fault = tracebacks.blame(error) or f"{type(error).__name__}: {error}"
            raise UserError(f"Gymnasium cannot draw {environment.id}: {fault}") from error
    return frames


def _has_screen() -> bool:
    return sys.platform != "linux" or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})


@functools.cache
def _opengl_backend(chosen: str | None) -> str | None:
    """The first with which MuJoCo can draw. Each is tried in a process of its own, as some abort."""
    for backend in [chosen] if chosen else ["glfw"] * _has_screen() + ["egl", "osmesa"]:
        with contextlib.suppress(subprocess.SubprocessError):
            command, variables = [sys.executable, "-P", "-c", OPENGL_TRIAL], {"MUJOCO_GL": backend}
            subprocess.run(
                command, env=os.environ | variables, capture_output=True, timeout=60, check=True
            )
            return backend
    return None


def pixels(picture: Any) -> np.ndarray:
    """As RGB bytes. MinAtar, for one, draws floats from 0 to 1, with one pixel for each cell."""
    picture = np.atleast_3d(picture)
    if picture.dtype.kind not in "biuf" or not picture.size:
        raise UserError(f"`render` gave {reprlib.repr(picture.tolist())}; it should give an image")
    if picture.dtype.kind in "bf" and picture.max() <= 1:
        picture = np.round(picture * 255.0)
    picture = picture[..., :3] if picture.shape[2] >= 3 else picture[..., [0, 0, 0]]
    zoom = -(-LEAST_PIXELS // max(picture.shape[:2]))
    return picture.clip(0, 255).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
