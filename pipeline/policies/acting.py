"""A checkpoint as something to call in a Gymnasium loop."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.gym_spaces import leaves
from pipeline.environments.unknown import Unknown
from pipeline.errors import UserError
from pipeline.policies.family import Family


class Policy:
    """`policy(observation)` draws an action; `greedy` takes the best, with ties at random."""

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

    def probabilities(self, observations: np.ndarray) -> np.ndarray:
        """(observations, actions) for flat observations (observations, dimensions)."""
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
        return self.family.probabilities(self.weights, observations, self.greedy)

    def action(self, observation: Any) -> int:
        """The action as one integer."""
        chances = self.probabilities(self._flat(observation)[None])[0].cumsum()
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
