"""How often each state and action was visited."""

import math
from typing import Any, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.spaces import Space, is_bound

MOST_COUNTS = 50_000_000
CHUNK = 2**14
"""Rows at a time, so that the intermediate arrays stay in the cache."""


class Visits:
    """`counts[state, action]` over the states of a discrete space, or `bins` in each dimension.

    States are numbered with the first dimension fastest. What lies on or beyond a bound counts
    in the outermost bin.
    """

    def __init__(self, space: Space, actions: int, bins: int = 10) -> None:
        if not isinstance(space, Space):
            raise UserError(f"{space} is not a Space; convert it with pipeline.gym.flat_space")
        if bins < 1:
            raise UserError(f"bins is {bins}; it must be at least 1")
        self.space, self.actions = space, actions
        self.low, self.high = np.array(space.low, float), np.array(space.high, float)
        for dimension in np.flatnonzero(~np.isfinite(self.high - self.low)):
            raise UserError(
                f"dimension {dimension} is unbounded; give a Space with finite bounds, such as "
                "bounded(space, observations)"
            )
        self.sizes = space.sizes if space.discrete else (bins,) * space.dimensions
        if math.prod(self.sizes) * actions > MOST_COUNTS:
            raise UserError(
                f"{space.dimensions} dimensions of up to {max(self.sizes):,} values need more than "
                f"{MOST_COUNTS:,} counts; use fewer bins, two dimensions or a projection"
            )
        self.counts = np.zeros((math.prod(self.sizes), actions), np.int64)

    def states(self, observations: Any) -> np.ndarray:
        """The number of each observation (..., dimensions)."""
        return self._states(self._rows(observations), 0)

    def add(self, observations: Any, actions: Any) -> Self:
        """Count one observation and action, or arrays of them. A mistake counts none."""
        rows, actions = self._rows(observations), np.asarray(actions).reshape(-1)
        if len(actions) != len(rows):
            raise UserError(f"{len(rows)} observations need as many actions, not {len(actions)}")
        cells = np.empty(len(rows), np.int32)
        for first in range(0, len(rows), CHUNK):
            part = slice(first, first + CHUNK)
            cells[part] = self._cells(rows[part], actions[part], first)
        np.add.at(self.counts.reshape(-1), cells, 1)
        return self

    def reset(self) -> None:
        """Set every count to 0."""
        self.counts[:] = 0

    def count(self, observations: Any, actions: Any) -> np.ndarray:
        """N(s, a), in the shape of `actions`."""
        cells = self._cells(self._rows(observations), np.reshape(actions, -1), 0)
        return self.counts.reshape(-1)[cells].reshape(np.shape(actions))

    def bonus(self, observations: Any, actions: Any, rate_power: float = 0.5) -> np.ndarray:
        """max(1, N(s, a)) ^ -rate_power"""
        return np.maximum(self.count(observations, actions), 1.0) ** -rate_power

    @property
    def state_counts(self) -> np.ndarray:
        """N(s), with an axis for each dimension."""
        return self.counts.sum(axis=1).reshape(self.sizes, order="F")

    @property
    def visited(self) -> int:
        """How many states were visited."""
        return int(np.count_nonzero(self.state_counts))

    @property
    def entropy(self) -> float:
        """The entropy of the visits to states, in bits; 0 when there are none."""
        counts = self.state_counts[self.state_counts > 0]
        return float((counts / counts.sum() * np.log2(counts.sum() / counts)).sum())

    def _rows(self, observations: Any) -> np.ndarray:
        rows, dimensions = np.asarray(observations, np.float64), self.space.dimensions
        if rows.shape[-1:] != (dimensions,) and (dimensions > 1 or rows.ndim > 1):
            raise UserError(f"expected observations of shape (n, {dimensions}), not {rows.shape}")
        return rows.reshape(-1, dimensions)

    def _cells(self, rows: np.ndarray, actions: np.ndarray, first: int) -> np.ndarray:
        whole = actions.astype(np.int64)
        for row in np.flatnonzero((whole != actions) | (whole < 0) | (whole >= self.actions)):
            raise UserError(
                f"action {first + row} is {actions[row]}; it must be one of 0..{self.actions - 1}"
            )
        return self._states(rows, first) * self.actions + whole

    def _states(self, rows: np.ndarray, first: int) -> np.ndarray:
        numbers = np.zeros(len(rows), np.int64)
        for dimension, size in reversed(list(enumerate(self.sizes))):
            place = rows[:, dimension] - self.low[dimension]
            if not self.space.discrete:
                place /= self.high[dimension] - self.low[dimension] or 1
                place *= size
            for row in np.flatnonzero(np.isnan(place)):
                raise UserError(f"observation {first + row} is NaN in dimension {dimension}")
            numbers *= size
            numbers += place.clip(0, size - 1, out=place).astype(np.int64)
        return numbers

    def __repr__(self) -> str:
        return (
            f"<Visits: {self.counts.sum():,} to {self.visited:,} of {len(self.counts):,} states, "
            f"entropy {self.entropy:.2f} bits>"
        )


def bounded(space: Space, observations: np.ndarray) -> Space:
    """The space, with the observations' own range where it has no bound, or only float32's."""
    low, high = np.array(space.low, float), np.array(space.high, float)
    for bound, seen in ((low, np.min), (high, np.max)):
        for dimension in np.flatnonzero(~is_bound(bound)):
            bound[dimension] = seen(observations[:, dimension])
    return Space(tuple(low.tolist()), tuple(high.tolist()), space.discrete, space.names)
