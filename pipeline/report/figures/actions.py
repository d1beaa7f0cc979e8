"""Shows actions: discrete ones by colour and shape, and continuous ones by a scale of colours."""

import functools
from collections.abc import Callable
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
    """The names of a Box's dimensions, or of discrete actions.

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
    taken = actions[np.isfinite(actions[:, dimension]), dimension]
    least, most = (taken.min(), taken.max()) if len(taken) else (0, 0)
    margin = 0.05 * max(most - least, abs(least), abs(most)) or 1
    name = action_names(environment)[dimension]
    one = Space((box.low[dimension],), (box.high[dimension],), names=(name,))
    return bounded(one, np.array([[least - margin], [most + margin]]))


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
        dots = dots_at(axes, points, areas)(actions, cmap=look.colour_map("turbo"))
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


def shade(
    axes: Axes,
    look: Look,
    environment: Environment,
    actions: np.ndarray,
    dimension: int,
    draw: Callable[..., Any],
) -> None:
    """Colours for one dimension of continuous actions (n, dimensions), up to the Box's bounds.

    `draw` takes the n values, a `cmap` and a `norm`.
    """
    span, taken = action_range(environment, actions, dimension), actions[:, dimension]
    (low,), (high,) = span.low, span.high
    if signed := low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    shades = look.colour_map("coolwarm" if signed else "viridis")
    drawn = draw(taken, cmap=shades, norm=colors.Normalize(low, high))
    extend = ["neither", "min", "max", "both"][(taken < low).any() + 2 * (taken > high).any()]
    look.colour_bar(axes, drawn, look.name(span.names[0]), extend=extend)


def dots_at(axes: Axes, points: np.ndarray, areas: Any) -> Callable[..., Any]:
    """Draws dots in the colours of the values that it is given."""
    return functools.partial(axes.scatter, points[:, 0], points[:, 1], areas, lw=0, zorder=3)
