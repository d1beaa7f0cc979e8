"""The two coordinates that pictures of an environment have, and how they are chosen."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.environments.base import Environment
from pipeline.environments.frames import draws
from pipeline.environments.gridworld import Gridworld
from pipeline.environments.sandbox import Sandbox
from pipeline.errors import UserError
from pipeline.report.figures import style, ticks
from pipeline.report.figures.actions import action_range
from pipeline.results.given_environment import environment_of
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits, bounded

Projection = Callable[[np.ndarray], np.ndarray]
"""From observations (n, dimensions) to points (n, 2)."""

MOST_VALUES, MOST_TICKS = 1000, 12
MANY_DIMENSIONS, SAMPLE = 8, 500


@dataclasses.dataclass(frozen=True)
class Plane:
    environment: Environment
    space: Space
    """The space of the two coordinates, with finite bounds."""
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
    angular: bool = False
    """Whether the first coordinate is an angle, which wraps around."""

    def points(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        if self.projection is None:
            if actions.ndim > 1:
                actions = actions[:, 0].clip(self.space.low[1], self.space.high[1])
            return np.c_[observations[:, 0], actions]
        return self.projection(observations)

    def visits(self, transitions: np.ndarray, bins: int = 10) -> Visits:
        """Counts over the plane. Continuous actions count as one, unless they are a coordinate."""
        environment, actions = self.environment, transitions["action"]
        points = self.points(transitions["observation"], actions)
        if not environment.continuous_actions:
            return Visits(self.space, environment.actions, bins).add(points, actions)
        if self.projection or not countable(environment.space):
            return Visits(self.space, 1, bins).add(points, np.zeros(len(points), int))
        binned = Visits(Space(self.space.low[1:], self.space.high[1:]), 1, bins).states(
            points[:, 1:]
        )
        return Visits(environment.space, bins).add(points[:, 0], binned)

    def dot_area(self, axes: Axes, points: np.ndarray) -> float:
        """The largest area of a dot that keeps neighbours apart, in square points."""
        counts = self.space.sizes if self.space.discrete else (len(set(own)) for own in points.T)
        room = 0.72 * style.points(axes).min()
        return float(np.clip((room / max(counts)) ** 2, (room / 40) ** 2, 200))

    def frame(self, axes: Axes) -> None:
        """Draw the scene beneath what is there, and set the limits."""
        if self.scenic:
            ours = set(axes.get_children())
            self.environment.draw(axes)
            for artist in set(axes.get_children()) - ours:
                artist.set_zorder(artist.get_zorder() - 10)
        left, right, bottom, top = extent(self.space)
        axes.set(xlim=(left, right), ylim=(top, bottom) if self.rows_down else (bottom, top))
        if self.space.discrete or (not self.projection and self.environment.space.discrete):
            ticks.whole_numbers(axes.xaxis)
        if self.space.discrete:
            ticks.whole_numbers(axes.yaxis)
        elif not self.projection and self.environment.continuous_actions:
            axes.yaxis.set_major_locator(ticker.AutoLocator())
        for axis, labels in zip((axes.xaxis, axes.yaxis), self.labels, strict=True):
            if labels:
                shown = range(0, len(labels), -(-len(labels) // MOST_TICKS))
                ticks.name(axis, shown, [str(labels[tick])[:20] for tick in shown])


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


def countable(space: Space) -> bool:
    return space.discrete and max(space.sizes) <= MOST_VALUES


def plane(
    environment: Any,
    transitions: np.ndarray,
    dimensions: tuple[int, int] | None = None,
    projection: Projection | None = None,
) -> Plane:
    """The two coordinates that pictures of an environment have.

    The default is a grid's columns and rows, a pendulum's angle and speed, the environment's
    `pictured` dimensions, or of many dimensions the first two principal components.

    Args:
        environment: `study.environment`, a name or section as in a config, a Gymnasium id, or a
            Gymnasium environment.
        transitions: A structured array (steps,). They give the bounds where the space has none.
        dimensions: Two of the observations, across and up.
        projection: A function from observations (n, dimensions) to points (n, 2).

    Returns:
        What `visit_map`, `trajectories` and `animate` take.
    """
    core: Any = getattr(environment, "unwrapped", None)
    if hasattr(core, "dynamics") and core.observation_space == environment.observation_space:
        # One of ours under a Gymnasium id, which has names and a scene.
        environment = core.dynamics if isinstance(core.dynamics, Environment) else environment
    environment = environment_of(environment)
    space, seen = environment.space, transitions["observation"]
    if not len(seen):
        raise UserError("there are no transitions to show")
    if seen.shape[1:] != (space.dimensions,):
        raise UserError(
            f"the transitions have observations of shape {seen.shape[1:]}, and this environment's "
            f"are ({space.dimensions},); give the one that they came from"
        )
    if projection:
        return _projected(environment, seen, projection, ("first coordinate", "second coordinate"))
    if dimensions is None and (own := _grid(environment) or _angular(environment)):
        return own
    if dimensions is None and space.dimensions > MANY_DIMENSIONS:
        labels = ("first principal component", "second principal component")
        return _projected(environment, seen, _principal(seen), labels)
    space = bounded(space, seen)
    words = getattr(environment, "state_labels", None) or [None] * space.dimensions
    if dimensions is None and space.dimensions == 1:
        return _with_actions(environment, space, transitions, words[0])
    pair = list(dimensions or environment.pictured)
    flat = pair_of(space, pair)
    flat = dataclasses.replace(flat, discrete=countable(flat))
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


def _with_actions(
    environment: Environment, space: Space, transitions: np.ndarray, labels: Any
) -> Plane:
    """For observations of one number. Of continuous actions it shows the first dimension."""
    name = names(space)[0]
    if environment.continuous_actions and "action" in (transitions.dtype.names or ()):
        span, margin = action_range(environment, transitions["action"], 0), 0.5 * space.discrete
        low, high = (space.low[0] - margin, *span.low), (space.high[0] + margin, *span.high)
        flat = Space(low, high, names=(name, *span.names))
    else:
        high = (*space.high, environment.actions - 1)
        flat = Space((*space.low, 0), high, countable(space), (name, "action"))
    words = labels, getattr(environment, "action_labels", None)
    return Plane(environment, flat, None, True, labels=words)


def _angular(environment: Any) -> Plane | None:
    """The plane for a pendulum's observations: the cosine and sine of its angle, and its speed."""
    space, core = environment.space, getattr(getattr(environment, "inner", None), "unwrapped", None)
    named = space.names[:2] == ("cos angle", "sin angle") or type(core).__name__ == "PendulumEnv"
    if not named or space.dimensions != 3 or not np.isfinite(space.low + space.high).all():
        return None
    flat = Space((-np.pi, space.low[2]), (np.pi, space.high[2]), names=("angle", "speed"))

    def project(rows: np.ndarray) -> np.ndarray:
        return np.c_[np.arctan2(rows[:, 1], rows[:, 0]), rows[:, 2]]

    return Plane(environment, flat, project, faithful=True, angular=True)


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
