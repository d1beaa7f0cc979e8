"""The environment behind logs, when there is no simulator of it."""

import math

import numpy as np

from pipeline.component import Count
from pipeline.core import limits
from pipeline.environments.base import Environment, State
from pipeline.errors import UserError
from pipeline.spaces import Space


class Unknown(Environment):
    """Only the ranges of a log's observations and actions. Left out, they come from the files."""

    name = "unknown"
    simulated = False
    explicit_state = False

    actions: Count
    low: list[float]
    high: list[float]
    discrete: bool = False
    shape: list[Count] | None = None

    def setup(self) -> None:
        low, high = self.low, self.high
        limits.check("actions", self.actions)
        if not low or len(low) != len(high) or np.greater(low, high).any():
            raise UserError(
                f"low is {low} and high is {high}; give both one number for each dimension of "
                "an observation, with no low above its high"
            )
        if self.discrete and not all(bound == int(bound) for bound in low + high):
            raise UserError(f"low is {low} and high is {high}; discrete ones are whole numbers")
        if self.shape and math.prod(self.shape) != len(low):
            raise UserError(f"shape is {self.shape}; it must hold the {len(low)} values of low")
        self.space = Space(tuple(low), tuple(high), self.discrete, shape=tuple(self.shape or ()))

    def start(self, rng: np.random.Generator) -> State:
        """There is no state."""
        return ()
