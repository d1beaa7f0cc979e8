"""Distributions over actions. A policy at one observation is `pi`, the `size` numbers of one."""

import math
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes, Rows, as_tuple
from pipeline.kernels.maths import any_lane, clip, exp_below_709, fma, in_double, where, whole
from pipeline.spaces import UNBOUNDED

SQRT_2PI = math.sqrt(2 * math.pi)


class Distribution(Struct):
    """Its randomness is drawn apart from the action, so that many policies can share it."""

    size: int
    rule: str
    """What a valid `pi` is, for messages."""
    fields: int | None = None
    """For `Rows` that hold actions or noise: the length of their tuples, if they are tuples."""

    def noise(self, rng: np.random.Generator) -> Any:
        """All the randomness of one draw."""
        raise NotImplementedError

    def sample(self, pi: Rows, noise: Any) -> Any:
        """An action: a whole number, or a tuple with a float for each dimension."""
        raise NotImplementedError

    def probability(self, pi: Rows, action: Any) -> Lanes:
        """The probability of a discrete action, or the density of a continuous one."""
        raise NotImplementedError

    def action(self, stored: Any) -> Any:
        """An action that was kept in `Rows`, as an environment takes it."""
        return stored

    def is_valid(self, pi: Rows) -> bool:
        raise NotImplementedError

    def of(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """`probability` (n,) for a table of distributions (n, size), with an action for each."""
        raise NotImplementedError


class Categorical(Distribution):
    """`pi` holds each action's probability."""

    rule = "probabilities are at least 0 and add up to 1"

    def __init__(self, actions: int) -> None:
        self.size = actions

    def noise(self, rng: np.random.Generator) -> float:
        return rng.random()

    def sample(self, pi: Rows, noise: Lanes, branching: bool = False) -> int:
        """The action whose stretch of the unit interval holds the draw.

        `branching` suits a single online cell: the processor guesses the branches, and so starts
        on the step before the action is known.
        """
        chosen, below = 0.0, 0.0
        for action in range(self.size - 1):
            below += pi[action]
            if branching and not any_lane(noise >= below):
                break
            chosen += where(noise >= below, 1.0, 0.0)
        return whole(chosen)

    def probability(self, pi: Rows, action: int) -> Lanes:
        return pi[action]

    def action(self, stored: Lanes) -> int:
        return whole(stored)

    def is_valid(self, pi: Rows) -> bool:
        total = 0.0
        for action in range(self.size):
            total += pi[action] if pi[action] >= 0 else np.nan
        return abs(total - 1) < 1e-6

    def of(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.take_along_axis(table, actions[:, None], axis=1)[:, 0]


class LocationScale(Distribution):
    """Independent dimensions: action = location + scale noise. `pi` is locations, then scales."""

    def __init__(self, dimensions: int, width: int = 1) -> None:
        self.fields, self.dimensions, self.size = dimensions, Constant(dimensions), 2 * dimensions
        self.draws, self.parts = Rows(dimensions, 1), Rows(dimensions, width)
        self.drawn, self.latest = as_tuple(self.draws), as_tuple(self.parts)

    def standard(self, rng: np.random.Generator) -> float:
        """One dimension's noise."""
        raise NotImplementedError

    def below(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For each row of `table` and each dimension, the chance of a draw below `actions`."""
        raise NotImplementedError

    def noise(self, rng: np.random.Generator) -> tuple[float, ...]:
        for d in range(self.dimensions):
            self.draws[d] = self.standard(rng)
        return self.drawn[0]

    def sample(self, pi: Rows, noise: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
        """It is finite even for a policy that has diverged, whose lane goes on stepping."""
        for d in range(self.dimensions):
            action = fma(pi[self.dimensions + d], noise[d], pi[d])
            self.parts[d] = clip(action, -UNBOUNDED, UNBOUNDED)
        return self.latest[0]

    def is_valid(self, pi: Rows) -> bool:
        valid = True
        for d in range(self.dimensions):
            valid &= abs(pi[d]) < UNBOUNDED and 0 < pi[self.dimensions + d] < UNBOUNDED
        return valid


class Normal(LocationScale):
    """`pi` holds the means, then the standard deviations. With those 0, the action is the mean."""

    rule = "these are the means, then deviations above 0, and an action's density must fit a float"

    def standard(self, rng: np.random.Generator) -> float:
        return rng.standard_normal()

    def probability(self, pi: Rows, action: Any) -> Lanes:
        squares, peak = 0.0, 1.0
        for d in range(self.dimensions):
            # In double, since a density in many dimensions soon leaves the range of float32.
            precision = 1.0 / in_double(pi[self.dimensions + d])
            z = (action[d] - in_double(pi[d])) * precision
            squares, peak = fma(z, z, squares), peak * (precision * (1 / SQRT_2PI))
        return peak * exp_below_709(-0.5 * squares)

    def of(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        mean, sd = np.hsplit(table, 2)
        return np.exp(log_density(mean, sd, actions))

    def below(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        mean, sd = np.hsplit(table, 2)
        return ndtr((actions - mean) / sd)


class BoxUniform(LocationScale):
    """`pi` holds the lower bounds, then the distances to the upper ones."""

    rule = "these are the lower bounds, then the widths, and an action's density must fit a float"

    def standard(self, rng: np.random.Generator) -> float:
        return rng.random()

    def probability(self, pi: Rows, action: Any) -> Lanes:
        density = 1.0
        for d in range(self.dimensions):
            width = pi[self.dimensions + d]
            density *= where((action[d] >= pi[d]) & (action[d] <= pi[d] + width), 1 / width, 0.0)
        return density

    def of(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        low, width = np.hsplit(table, 2)
        return (((actions >= low) & (actions <= low + width)) / width).prod(axis=1)

    def below(self, table: np.ndarray, actions: np.ndarray) -> np.ndarray:
        low, width = np.hsplit(table, 2)
        return np.clip((actions - low) / width, 0, 1)


def log_density(mean: np.ndarray, sd: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """(n,), of independent normal dimensions. Each argument is (n, dimensions)."""
    return (-0.5 * ((actions - mean) / sd) ** 2 - np.log(sd * SQRT_2PI)).sum(axis=-1)


def distribution_for(environment: Environment, width: int = 1) -> Distribution:
    """The one that learned policies have in this environment."""
    if environment.continuous_actions:
        return Normal(environment.actions, width)
    return Categorical(environment.actions)
