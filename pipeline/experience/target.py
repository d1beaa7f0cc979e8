"""What prediction is about: a fixed policy and a discount, and weights that estimate its values."""

from typing import NamedTuple, Self

import numpy as np

from pipeline.component import Spec
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Features
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution
from pipeline.policies.linear import Linear


class Target(NamedTuple):
    """An experiment's `predict`."""

    policy: Behaviour
    gamma: float
    environment: Environment

    @classmethod
    def of(cls, spec: Spec, environment: Environment) -> Self:
        policy = Behaviour.create(spec["policy"])
        policy.check_actions(environment)
        policy.setup(environment)
        return cls(policy, spec["gamma"], environment)

    def distribution(self, width: int = 1) -> Distribution:
        return self.policy.distribution_for(self.environment, width)

    def check(self) -> None:
        """Try the policy at one observation, in plain Python."""
        seen = np.clip(0.0, self.environment.space.low, self.environment.space.high)
        pi = Rows(self.distribution().size, 1)
        self.policy.fill(seen, pi)
        self._check(seen[None], pi.array.T)

    def table(self, observations: np.ndarray) -> np.ndarray:
        """The policy's, checked."""
        table = self.policy.table(observations, self.environment)
        self._check(observations, table)
        return table

    def _check(self, observations: np.ndarray, table: np.ndarray) -> None:
        distribution = self.distribution()
        for row in np.sort(np.unique(table, axis=0, return_index=True)[1]):
            if not distribution.is_valid(table[row]):
                raise UserError(
                    f"the target {self.policy.name} gave {table[row].tolist()} at "
                    f"{observations[row].tolist()}; {distribution.rule}"
                )


class ValueFamily(Linear):
    """Weights are (1, features), and w.x estimates the target's value."""

    acts = False

    def __init__(self, features: Features, target: Target) -> None:
        self.features, self.target, self.shape = features, target, (1, features.size)

    def distribution(self, width: int = 1) -> Distribution:
        """The target's, which acts online."""
        return self.target.distribution(width)

    def values(self, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """(..., observations), for weights (..., 1, features)."""
        indices, values = self.features.sparse(observations)
        return (np.asarray(weights)[..., 0, :][..., indices] * values).sum(axis=-1)
