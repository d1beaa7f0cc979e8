"""A checkpoint as something to call in a Gymnasium loop."""

from typing import Any

import numpy as np

from pipeline.environments.base import Environment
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
        if isinstance(observation, tuple) and isinstance(observation[-1], dict):
            raise UserError("this is all that `reset` or `step` gave; pass its first item alone")
        chances = self.probabilities(_flat(observation)[None])[0].cumsum()
        return int(np.searchsorted(chances / chances[-1], self.rng.random(), "right"))

    def __call__(self, observation: Any) -> Any:
        return self.environment.gymnasium_action(self.action(observation))


def _flat(observation: Any) -> np.ndarray:
    return (
        np.hstack(list(map(_flat, observation)))
        if isinstance(observation, tuple)
        else np.ravel(observation)
    )
