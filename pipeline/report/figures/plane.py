"""Two coordinates to show observations in."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.environments.base import Environment
from pipeline.environments.frames import draws
from pipeline.environments.gridworld import Gridworld
from pipeline.environments.sandbox import Sandbox
from pipeline.errors import UserError
from pipeline.report.figures import style
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits, bounded

Projection = Callable[[np.ndarray], np.ndarray]
"""From observations (n, dimensions) to points (n, 2)."""

MANY_DIMENSIONS, MOST_VALUES, SAMPLE = 8, 1000, 500
MOST_TICKS = 12
GYMNASIUM_ACTIONS = {
    "AcrobotEnv": "torque -1, torque 0, torque +1",
    "BlackjackEnv": "stick, hit",
    "CartPoleEnv": "push left, push right",
    "CliffWalkingEnv": "up, right, down, left",
    "FrozenLakeEnv": "left, down, right, up",
    "MountainCarEnv": "push left, coast, push right",
    "TaxiEnv": "south, north, east, west, pickup, dropoff",
}


@dataclasses.dataclass(frozen=True)
class Plane:
    environment: Environment
    space: Space
    """Of the two coordinates, with finite bounds."""
    projection: Projection | None
    """None where an observation is one number: the second coordinate is then the action."""
    faithful: bool = False
    """Whether a point tells the whole observation."""
    scenic: bool = False
    """Whether the environment's own drawing has these coordinates."""
    rows_down: bool = False
    walls: int = 0
    """How many of a grid's cells are no states."""
    labels: tuple[Sequence[object] | None, Sequence[object] | None] = (None, None)
    """For each coordinate, what a log calls its values."""

    def points(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        if self.projection is None:
            return np.c_[observations[:, 0], actions]
        return self.projection(observations)

    def visits(self, transitions: np.ndarray, bins: int = 10) -> Visits:
        points = self.points(transitions["observation"], transitions["action"])
        return Visits(self.space, self.environment.actions, bins).add(points, transitions["action"])

    def dot_area(self, points: np.ndarray) -> float:
        """The largest area of a dot that keeps neighbours apart, in square points."""
        apart = self.space.sizes if self.space.discrete else (len(set(own)) for own in points.T)
        return float(np.clip((160 / max(apart)) ** 2, 16, 200))

    def frame(self, axes: Axes) -> None:
        """Draw the scene beneath what is there, and set the limits."""
        if self.scenic:
            ours = set(axes.get_children())
            self.environment.draw(axes)
            for artist in set(axes.get_children()) - ours:
                artist.set_zorder(artist.get_zorder() - 10)
        left, right, bottom, top = extent(self.space)
        axes.set(xlim=(left, right), ylim=(top, bottom) if self.rows_down else (bottom, top))
        if self.space.discrete:
            style.whole_numbers(axes.xaxis)
            style.whole_numbers(axes.yaxis)
        for axis, labels in zip((axes.xaxis, axes.yaxis), self.labels, strict=True):
            if labels:
                shown = range(0, len(labels), -(-len(labels) // MOST_TICKS))
                axis.set_ticks(shown, [style.text(str(labels[tick])[:20]) for tick in shown])


def extent(space: Space) -> tuple[float, float, float, float]:
    """Left, right, bottom and top. Whole numbers lie in the middle of their cells."""
    (left, bottom), (right, top) = space.low, space.high
    across, up = (0.5 * (space.discrete or flat) for flat in (left == right, bottom == top))
    return left - across, right + across, bottom - up, top + up


def names(space: Space) -> tuple[str, ...]:
    return space.names or tuple(f"observation {d}" for d in range(space.dimensions))


def pair_of(space: Space, dimensions: Sequence[int]) -> Space:
    if not len(dimensions) == len(set(dimensions) & set(range(space.dimensions))) == 2:
        raise UserError(f"dimensions is {dimensions}; give two of 0..{space.dimensions - 1}")
    low, high = (tuple(bound[d] for d in dimensions) for bound in (space.low, space.high))
    return Space(low, high, space.discrete, tuple(names(space)[d] for d in dimensions))


def plane(
    environment: Environment,
    transitions: np.ndarray,
    dimensions: tuple[int, int] | None = None,
    projection: Projection | None = None,
) -> Plane:
    """Two `dimensions`, or a `projection`; the transitions give the bounds where there are none.

    The default is a grid's columns and rows, the environment's `pictured` dimensions, or of many
    dimensions the first two principal components.
    """
    space, seen = environment.space, transitions["observation"]
    if not len(seen):
        raise UserError("there are no transitions to show")
    if projection:
        return _projected(environment, seen, projection, ("first coordinate", "second coordinate"))
    if dimensions is None and (grid := _grid(environment)):
        return grid
    if dimensions is None and space.dimensions > MANY_DIMENSIONS:
        labels = ("first principal component", "second principal component")
        return _projected(environment, seen, _principal(seen), labels)
    space = bounded(space, seen)
    words = getattr(environment, "state_labels", None) or [None] * space.dimensions
    if dimensions is None and space.dimensions == 1:
        high = (*space.high, environment.actions - 1)
        flat = Space((*space.low, 0), high, _countable(space), (names(space)[0], "action"))
        return Plane(
            environment,
            flat,
            None,
            True,
            labels=(words[0], getattr(environment, "action_labels", None)),
        )
    pair = list(dimensions or environment.pictured)
    flat = pair_of(space, pair)
    flat = dataclasses.replace(flat, discrete=_countable(flat))
    whole = space.dimensions == 2
    scenic = whole and pair == [0, 1] and _maps_its_space(environment)
    return Plane(
        environment,
        flat,
        lambda rows: rows[:, pair],
        whole,
        scenic,
        labels=(words[pair[0]], words[pair[1]]),
    )


def action_names(environment: Environment) -> list[str]:
    """From "Actions: up, down." in the environment's docstring; otherwise their numbers or parts."""
    core = environment.inner.unwrapped if hasattr(environment, "inner") else environment
    for owner in type(core).__mro__:
        written = (owner.__doc__ or "").partition("Actions: ")[2].partition(".")[0]
        listed = GYMNASIUM_ACTIONS.get(owner.__name__, written).split(",")
        if len(listed) == environment.actions > 1:
            return [" ".join(name.split()) for name in listed]
    taken = map(environment.gymnasium_action, range(environment.actions))
    return [f"action {np.asarray(action, object).tolist()}" for action in taken]


def _countable(space: Space) -> bool:
    return space.discrete and max(space.sizes) <= MOST_VALUES


def _maps_its_space(environment: Environment) -> bool:
    if not draws(environment):
        return False
    environment.draw(axes := Figure().add_subplot())
    limits = tuple(zip(environment.space.low, environment.space.high, strict=True))
    return (axes.get_xlim(), axes.get_ylim()) == limits


def _projected(
    environment: Environment, seen: np.ndarray, projection: Projection, names: tuple[str, str]
) -> Plane:
    points = np.asarray(projection(seen))
    if points.shape != (len(seen), 2):
        raise UserError(f"the projection gave shape {points.shape}, not ({len(seen)}, 2)")
    space = bounded(Space((-np.inf,) * 2, (np.inf,) * 2, names=names), points)
    return Plane(environment, space, projection)


def _principal(seen: np.ndarray) -> Projection:
    sample = seen[:: -(-len(seen) // SAMPLE)]
    centre = sample.mean(axis=0)
    directions = np.zeros((2, len(centre)))
    directions[: len(sample)] = np.linalg.svd(sample - centre, full_matrices=False).Vh[:2]
    return lambda rows: rows @ directions.T - centre @ directions.T


def _grid(environment: Any) -> Plane | None:
    """The plane for states that stand for the cells of a grid."""
    space = environment.space
    core: Any = environment.inner.unwrapped if hasattr(environment, "inner") else None
    shape: Any = (core.nrow, core.ncol) if hasattr(core, "ncol") else getattr(core, "shape", None)
    if isinstance(environment, Gridworld | Sandbox):
        shape = environment.rows, environment.columns
    elif np.shape(shape) != (2,) or space.dimensions > 1 or space.high[0] + 1 != math.prod(shape):
        return None

    def cell(observation: np.ndarray) -> Any:
        if isinstance(environment, Sandbox):
            return environment.restore(observation)[:2]
        number = int(observation[0])
        return environment.cells[number] if core is None else divmod(number, shape[1])

    def project(rows: np.ndarray) -> np.ndarray:
        known: dict[bytes, Any] = {}
        for row in rows:
            if row.tobytes() not in known:
                known[row.tobytes()] = cell(row)[::-1]
        return np.array([known[row.tobytes()] for row in rows], float).reshape(-1, 2)

    flat = Space((0, 0), (shape[1] - 1, shape[0] - 1), True, ("column", "row"))
    faithful = space.dimensions == 1 and space.states <= math.prod(shape)
    walls = math.prod(shape) - space.states if faithful else 0
    return Plane(environment, flat, project, faithful, draws(environment), True, walls)
