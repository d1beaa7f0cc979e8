"""What prediction is about: general value functions, and weights that estimate them."""

from typing import Any, ClassVar, Self

import numpy as np

from pipeline.component import DISCRETE, Component, Spec
from pipeline.core import contracts, limits
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import interpreted, kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution, distribution_for
from pipeline.policies.linear import Linear


class Target(Component):
    """The predictions that are learned from one stream. Set `count`, and write `fill` and `discount`.

    Prediction k is a general value function: the expected sum of its cumulants under its policy,
    each multiplied by the discounts of the steps before it. All methods but `setup` run compiled.
    """

    package = "pipeline.experience.targets"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    __incidental__: ClassVar[tuple[str, ...]] = ("check",)

    @classmethod
    def expand(cls, written: Any) -> Any:
        """A section without a name is `{policy: ..., gamma: ...}`."""
        if isinstance(written, dict):
            return {"name": "policy_value"} | written
        return super().expand(written)

    @classmethod
    def of(cls, spec: Spec, environment: Environment) -> Self:
        """An experiment's `predict`, set up for its environment."""
        spec = cls.expand(spec)
        for owner in cls.classes_of(spec):
            owner.check_actions(environment)
        target = cls.create(spec)
        target.setup(environment)
        if target.needs_checks:
            contracts.check_target(target)
        limits.check("predictions", target.count)
        return target

    def setup(self, environment: Environment) -> None:
        """Check the parameters (raise UserError), and set `count` unless the class has it."""
        self.count: int

    def fill(self, k: int, observation: Observation, probabilities: Rows) -> None:
        """Write every action's probability under prediction k's policy.

        For continuous actions, write each dimension's mean, and then each one's deviation.
        """
        raise NotImplementedError

    def cumulant(
        self, k: int, observation: Observation, action: Any, reward: float,
        next_observation: Observation,
    ) -> float:  # fmt: skip
        """What this step adds to prediction k's sum. By default, the reward."""
        return reward

    def discount(
        self, k: int, observation: Observation, action: Any, next_observation: Observation
    ) -> float:
        """The factor, from 0 to 1, on all later cumulants. A termination makes it 0 by itself."""
        raise NotImplementedError

    def interest(self, k: int, observation: Observation) -> float:
        """How much prediction k's error counts in this state, from 0 up. By default, 1.

        Where it is 0, and no step with a discount above 0 has led here, k learns nothing.
        """
        return 1.0

    def distribution_for(self, environment: Environment, width: int = 1) -> Distribution:
        """What the numbers of `fill` describe."""
        return distribution_for(environment, width)

    @property
    def always_discounts(self) -> bool:
        """Whether every discount is known to be below 1, so that the values are sure to exist."""
        return False

    def check(self, environment: Environment) -> None:
        """Try each method at one observation, in plain Python."""
        seen = np.clip(0.0, environment.space.low, environment.space.high)[None]
        with interpreted():
            self.at_states(seen, environment)
            self.at_steps(seen, np.zeros(1, environment.action_dtype), np.zeros(1), seen)

    def at_states(
        self, observations: np.ndarray, environment: Environment
    ) -> tuple[np.ndarray, np.ndarray]:
        """The policies (count, observations, actions) and interests (count, observations), checked."""
        distribution, shape = self.distribution_for(environment), (self.count, len(observations))
        policies, interests = np.zeros((*shape, distribution.size)), np.zeros(shape)
        seen = np.array(observations, np.float64, order="C")
        k, row = _at_states(
            self, distribution, seen, Rows(distribution.size, 1), policies, interests
        )
        if k >= 0:
            found = f"the policy {policies[k, row].tolist()}"
            raise self._mistake(k, found, seen[row], distribution.rule)
        for k, row in np.argwhere(~((interests >= 0) & np.isfinite(interests))):
            found = f"the interest {interests[k, row]}"
            raise self._mistake(k, found, seen[row], "it must be finite and at least 0")
        return policies, interests

    def at_steps(
        self, observations: np.ndarray, actions: np.ndarray, rewards: np.ndarray,
        next_observations: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
        """The cumulants and the discounts, each (count, steps), checked."""
        cumulants, discounts = np.zeros((2, self.count, len(rewards)))
        _at_steps(self, observations, actions, rewards, next_observations, cumulants, discounts)
        for k, row in np.argwhere(~np.isfinite(cumulants)):
            found = f"the cumulant {cumulants[k, row]}"
            raise self._mistake(k, found, observations[row], "it must be finite")
        for k, row in np.argwhere(~((discounts >= 0) & (discounts <= 1))):
            found = f"the discount {discounts[k, row]}"
            raise self._mistake(k, found, observations[row], "it must be from 0 to 1")
        return cumulants, discounts

    def _mistake(self, k: int, found: str, observation: np.ndarray, rule: str) -> UserError:
        whose = f"prediction {k} of {self.name}" if self.count > 1 else "the target"
        return UserError(f"{whose} gave {found} at {observation.tolist()}; {rule}")


@kernel
def _at_states(
    target: Target, distribution: Distribution, observations: np.ndarray, pi: Rows,
    policies: np.ndarray, interests: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Returns the first prediction and row whose policy is no distribution, or else -1 twice."""
    for k in range(len(policies)):
        for row in range(len(observations)):
            target.fill(k, observations[row], pi)
            interests[k, row] = target.interest(k, observations[row])
            for entry in range(len(pi)):
                policies[k, row, entry] = pi[entry]
            if not distribution.is_valid(pi):
                return k, row
    return -1, -1


@kernel
def _at_steps(
    target: Target, before: np.ndarray, actions: np.ndarray, rewards: np.ndarray,
    after: np.ndarray, cumulants: np.ndarray, discounts: np.ndarray,
) -> None:  # fmt: skip
    for k in range(len(cumulants)):
        for t in range(len(rewards)):
            cumulants[k, t] = target.cumulant(k, before[t], actions[t], rewards[t], after[t])
            discounts[k, t] = target.discount(k, before[t], actions[t], after[t])


class ValueFamily(Linear):
    """Weights are (predictions, features), and w[k].x estimates prediction k."""

    acts = False

    def __init__(self, features: Features, target: Target, environment: Environment) -> None:
        self.features, self.target, self.environment = features, target, environment
        self.shape = (target.count, features.size)

    def distribution(self, width: int = 1) -> Distribution:
        """The target policy's, which acts online."""
        return self.target.distribution_for(self.environment, width)

    def values(self, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """The estimates (..., predictions, observations), for weights (..., predictions, features).

        A single prediction has no axis of its own.
        """
        indices, values = self.features.sparse(observations)
        estimates = (np.asarray(weights)[..., indices] * values).sum(axis=-1)
        return estimates if self.target.count > 1 else estimates[..., 0, :]
