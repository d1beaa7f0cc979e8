"""Shows actions: discrete ones by colour and shape, and continuous ones by a scale of colours."""

from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.report.figures import style
from pipeline.report.figures.look import Look
from pipeline.spaces import Space
from pipeline.stats.visitation import bounded

ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}
MARKERS = "osDPX*"
MOST_NAMED = 18
COLOURS = tuple(style.COLOURS[index] for index in (1, 6, 2, 3, 4, 0, 5))
"""Blue comes late, since scenes use it for water."""
GYMNASIUM_ACTIONS = {
    "AcrobotEnv": "torque -1, torque 0, torque +1",
    "BlackjackEnv": "stick, hit",
    "CartPoleEnv": "push left, push right",
    "CliffWalkingEnv": "up, right, down, left",
    "FrozenLakeEnv": "left, down, right, up",
    "MountainCarEnv": "push left, coast, push right",
    "TaxiEnv": "south, north, east, west, pickup, dropoff",
}


def action_names(environment: Environment) -> list[str]:
    """Of a Box's dimensions, or of discrete actions.

    The latter come from "Actions: up, down." in the environment's docstring, or else are numbers.
    """
    if box := environment.action_box:
        numbered = [f"action {d}" for d in range(box.dimensions)]
        return list(box.names or (numbered if box.dimensions > 1 else ["action"]))
    core = environment.inner.unwrapped if hasattr(environment, "inner") else environment
    for owner in type(core).__mro__:
        written = (owner.__doc__ or "").partition("Actions: ")[2].partition(".")[0]
        listed = GYMNASIUM_ACTIONS.get(owner.__name__, written).split(",")
        if len(listed) == environment.actions > 1:
            return [" ".join(name.split()) for name in listed]
    taken = map(environment.gymnasium_action, range(environment.actions))
    return [f"action {np.asarray(action, object).tolist()}" for action in taken]


def action_range(environment: Environment, actions: np.ndarray, dimension: int) -> Space:
    """One dimension of a Box. Where it has no bound, the actions (n, dimensions) give one."""
    box: Any = environment.action_box
    if dimension not in range(box.dimensions):
        raise UserError(f"action is {dimension!r}; it must be one of 0..{box.dimensions - 1}")
    name = action_names(environment)[dimension]
    seen = actions[np.isfinite(actions[:, dimension]), dimension, None]
    one = Space((box.low[dimension],), (box.high[dimension],), names=(name,))
    return bounded(one, seen if len(seen) else np.zeros((1, 1)))


def action_dots(
    axes: Axes,
    look: Look,
    environment: Environment,
    points: np.ndarray,
    actions: np.ndarray,
    areas: np.ndarray,
) -> style.Legend:
    """A colour and a shape for each discrete action. Returns the legend."""
    called, present, legend = action_names(environment), np.unique(actions), []
    if len(present) > MOST_NAMED:
        shades = look.colour_map("turbo")
        dots = axes.scatter(points[:, 0], points[:, 1], areas, actions, cmap=shades, lw=0, zorder=3)
        look.colour_bar(axes, dots, "action")
        return []
    for action in present:
        marker = ARROWS.get(called[action].split()[-1], MARKERS[action % len(MARKERS)])
        usual = COLOURS[action % len(COLOURS)]
        colour = look.colour(called[action], called, style.ink() if usual == "#000000" else usual)
        x, y = points[actions == action].T
        form: Any = {"color": colour, "marker": marker, "lw": 0}
        axes.scatter(x, y, s=areas[actions == action], zorder=3, **form)
        legend.append((axes.scatter([], [], s=30, **form), called[action]))
    return legend


def shaded_dots(
    axes: Axes,
    look: Look,
    environment: Environment,
    points: np.ndarray,
    actions: np.ndarray,
    areas: np.ndarray,
    dimension: int,
) -> None:
    """Colours for one dimension of continuous actions (n, dimensions), up to the Box's bounds."""
    span, taken = action_range(environment, actions, dimension), actions[:, dimension]
    (low,), (high,) = span.low, span.high
    if signed := low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    shades, norm = look.colour_map("coolwarm" if signed else "viridis"), colors.Normalize(low, high)
    dots = axes.scatter(
        points[:, 0], points[:, 1], areas, taken, cmap=shades, norm=norm, lw=0, zorder=3
    )
    extend = ["neither", "min", "max", "both"][(taken < low).any() + 2 * (taken > high).any()]
    look.colour_bar(axes, dots, look.name(span.names[0]), extend=extend)
