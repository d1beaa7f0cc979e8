"""What prediction is about: a fixed policy and a discount, and weights that estimate its values."""

from typing import NamedTuple, Self

import numpy as np

from pipeline.component import Spec
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Features
from pipeline.kernels.lanes import Rows
from pipeline.policies.linear import Linear


class Target(NamedTuple):
    """An experiment's `predict`."""

    policy: Behaviour
    gamma: float

    @classmethod
    def of(cls, spec: Spec, environment: Environment) -> Self:
        policy = Behaviour.create(spec["policy"])
        policy.check_actions(environment)
        policy.setup(environment)
        return cls(policy, spec["gamma"])

    def check(self, environment: Environment) -> None:
        """Try the policy at one observation, in plain Python."""
        seen = np.clip(0.0, environment.space.low, environment.space.high)
        probabilities = Rows(environment.actions, 1)
        self.policy.fill(seen, probabilities)
        self.check_probabilities(seen[None], probabilities.array.T)

    def check_probabilities(self, observations: np.ndarray, table: np.ndarray) -> None:
        for row in np.flatnonzero(
            ~((table >= 0).all(axis=1) & (abs(table.sum(axis=1) - 1) < 1e-6))
        ):
            raise UserError(
                f"the target {self.policy.name} gave {table[row].tolist()} at "
                f"{observations[row].tolist()}; probabilities are at least 0 and add up to 1"
            )


class ValueFamily(Linear):
    """Weights are (1, features), and w.x estimates the target's value."""

    acts = False

    def __init__(self, features: Features, target: Target) -> None:
        self.features, self.target, self.shape = features, target, (1, features.size)

    def values(self, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """(..., observations), for weights (..., 1, features)."""
        indices, values = self.features.sparse(observations)
        return (np.asarray(weights)[..., 0, :][..., indices] * values).sum(axis=-1)
