"""Two coordinates to show observations in."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.report.figures import style, ticks
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits

Projection = Callable[[np.ndarray], np.ndarray]
"""From observations (n, dimensions) to points (n, 2)."""

MOST_VALUES, MOST_TICKS = 1000, 12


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
        apart = self.space.sizes if self.space.discrete else (len(set(own)) for own in points.T)
        room = 0.72 * style.points(axes).min()
        return float(np.clip((room / max(apart)) ** 2, (room / 40) ** 2, 200))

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
