"""A checkpoint as something to call in a Gymnasium loop."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import leaves
from pipeline.environments.unknown import Unknown
from pipeline.errors import UserError
from pipeline.policies.family import Family, GaussianFamily


class Policy:
    """`policy(observation)` draws an action; `greedy` takes the best, with ties at random.

    The best continuous action is the mean.
    """

    def __init__(
        self,
        family: Family,
        weights: np.ndarray,
        environment: Environment,
        greedy: bool = False,
        seed: int | None = None,
    ) -> None:
        if not np.isfinite(weights).all():
            raise UserError("this run had diverged by this checkpoint; choose an earlier one")
        self.family, self.weights, self.environment = family, np.array(weights), environment
        self.greedy, self.rng = greedy, np.random.default_rng(seed)

    @property
    def continuous(self) -> bool:
        return self.family.continuous

    def probabilities(self, observations: np.ndarray) -> np.ndarray:
        """(observations, actions) for flat observations (observations, dimensions)."""
        return self.family.probabilities(self.weights, self._checked(observations), self.greedy)

    def mean(self, observations: np.ndarray) -> np.ndarray:
        """For continuous actions: (observations, action dimensions), before any clipping."""
        return self._gaussian().gaussian(self.weights, self._checked(observations))[0]

    def sd(self, observations: np.ndarray) -> np.ndarray:
        """The standard deviations around `mean`, which a greedy policy does not use."""
        return self._gaussian().gaussian(self.weights, self._checked(observations))[1]

    def log_density(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """(observations,), for continuous actions (observations, action dimensions)."""
        family, seen = self._gaussian(), self._checked(observations)
        if np.size(actions) != math.prod(shape := (len(seen), family.actions)):
            raise UserError(f"expected actions of shape {shape}, not {np.shape(actions)}")
        return family.log_density(self.weights, seen, np.reshape(actions, shape))

    def table(self, observations: np.ndarray) -> np.ndarray:
        """A row of the family's distribution for each observation."""
        return self.family.table(self.weights, self._checked(observations), self.greedy)

    def _gaussian(self) -> GaussianFamily:
        if not isinstance(self.family, GaussianFamily):
            raise UserError("only a learned Gaussian policy has a mean, an sd and a density")
        return self.family

    def _checked(self, observations: np.ndarray) -> np.ndarray:
        observations, dimensions = (
            np.asarray(observations, np.float64),
            self.environment.space.dimensions,
        )
        if observations.shape[1:] != (dimensions,):
            raise UserError(
                f"expected observations of shape (n, {dimensions}), not {observations.shape}"
            )
        if np.isnan(observations).any():
            row, dimension = np.argwhere(np.isnan(observations))[0]
            raise UserError(f"observation {row} is NaN in dimension {dimension}")
        return observations

    def action(self, observation: Any) -> Any:
        """The action as one integer, or as a flat vector that has not been clipped."""
        pi = self.table(self._flat(observation)[None])[0]
        if self.continuous:
            distribution = self.family.distribution()
            return np.array(distribution.sample(pi, distribution.noise(self.rng)))
        chances = pi.cumsum()
        return int(np.searchsorted(chances / chances[-1], self.rng.random(), "right"))

    def __call__(self, observation: Any) -> Any:
        return self.environment.gymnasium_action(self.action(observation))

    def _flat(self, observation: Any) -> np.ndarray:
        if isinstance(self.environment, Unknown):
            observation = self.environment.numbered(observation)
        space = getattr(self.environment, "observation_space", None)
        ends_in_info = isinstance(observation, tuple) and isinstance(observation[-1], dict)
        if ends_in_info and not (isinstance(space, Sequence) and isinstance(space[-1], Mapping)):
            raise UserError("this is all that `reset` or `step` gave; pass its first item alone")
        try:
            return np.hstack(list(map(np.ravel, leaves(observation, space))))
        except LookupError:
            raise UserError(f"{reprlib.repr(observation)} is not in {space}") from None
