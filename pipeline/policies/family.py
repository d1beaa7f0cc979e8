"""What stored weights mean."""

from collections.abc import Callable
from typing import Self

import numpy as np

from pipeline.errors import UserError
from pipeline.policies.distributions import (
    Categorical,
    Distribution,
    LocationScale,
    Normal,
    log_density,
)


class Family:
    """Policies that differ only in their weights, an array of `shape` for each."""

    shape: tuple[int, ...]
    actions: int
    """How many there are, or the dimensions of a continuous one."""
    continuous = False
    acts = True
    """False if the weights are no policy, such as value estimates. Nothing then plays them."""
    itemsize = 8
    """Bytes for one weight."""

    def in_run(self, seed: int, run: int) -> Self:
        """Draw, in place, whatever differs from run to run, such as random features."""
        return self

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        """(observations, actions) for one policy. Greedy ties share the probability."""
        raise NotImplementedError

    def distribution(self, width: int = 1) -> Distribution:
        """What a row of `table` describes."""
        return Categorical(self.actions)

    def table(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        """One policy's `distribution` at each observation, for any kind of actions."""
        return self.probabilities(weights, observations, greedy)


class GaussianFamily(Family):
    """Policies over continuous actions. A subclass writes `gaussian`. Greedy is the mean action."""

    continuous = True

    def gaussian(
        self, weights: np.ndarray, observations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One policy's means and standard deviations, each (observations, dimensions)."""
        raise NotImplementedError

    def log_density(
        self, weights: np.ndarray, observations: np.ndarray, actions: np.ndarray
    ) -> np.ndarray:
        """(observations,), for actions (observations, dimensions)."""
        return log_density(*self.gaussian(weights, observations), actions)

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        raise UserError("continuous actions have no probabilities; use mean, sd or log_density")

    def distribution(self, width: int = 1) -> Distribution:
        return Normal(self.actions, width)

    def table(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        mean, sd = self.gaussian(weights, observations)
        return np.hstack([mean, np.zeros_like(sd) if greedy else sd], dtype=np.float64)


class Given(Family):
    """One policy, which has no weights and is never greedy. `policy` gives its `table`."""

    shape = (1,)

    def __init__(
        self, policy: Callable[[np.ndarray], np.ndarray], distribution: Distribution
    ) -> None:
        self.policy, self._distribution = policy, distribution
        self.continuous = isinstance(distribution, LocationScale)
        self.actions = distribution.fields or distribution.size

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        return self.policy(observations)

    def distribution(self, width: int = 1) -> Distribution:
        return self._distribution
