"""What stored weights mean: a family turns each array of them into a policy."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.policies.acting import Policy
from pipeline.policies.distributions import (
    Categorical,
    Distribution,
    LocationScale,
    Normal,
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
    fixed_batch = False
    """Whether each number of observations compiles anew, so that it should always get the same."""
    temperature = 1.0
    """Divides a softmax's preferences. A family applies it either in `tempered` or in `table`."""

    def at_temperature(self, temperature: float) -> Self:
        """These policies with their preferences divided. Give it weights that it has `tempered`."""
        if temperature == 1:
            return self
        other = copy.copy(self)
        other.temperature = temperature
        return other

    def tempered(self, weights: np.ndarray) -> np.ndarray:
        """Weights (..., *shape), with the temperature worked in where the preferences are linear."""
        return weights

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


class Unweighted(Family):
    """Policies that have no weights. Where others have an array of weights, each has its `Policy`.

    Objectives therefore score them as they do checkpoints. `greedy` and a temperature make no
    difference to them.
    """

    shape = ()

    def __init__(self, distribution: Distribution) -> None:
        self._distribution, self.continuous = distribution, isinstance(distribution, LocationScale)
        self.actions = distribution.fields or distribution.size

    def probabilities(
        self, weights: Any, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        return weights.table(observations)

    def distribution(self, width: int = 1) -> Distribution:
        return self._distribution


def divided(weights: np.ndarray, temperature: float) -> np.ndarray:
    """They stay finite, even on the way to diverging."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(weights / temperature)


def check_temperature(temperature: float, greedy: bool, family: Family) -> None:
    """Refuse a temperature where there is no softmax for it to change."""
    if not 0 < temperature < np.inf:
        raise UserError(f"temperature is {temperature}; it should be a number above 0")
    if temperature != 1 and (greedy or family.continuous):
        found = "a greedy policy" if greedy else "a policy over continuous actions"
        raise UserError(
            f"temperature is {temperature}, but {found} has no softmax whose preferences it could "
            "divide; leave it out"
        )


class Checkpoint(Policy):
    """The policy of one array of `weights`. With `greedy` it takes the best action.

    Ties are broken at random, and the best continuous action is the mean. A softmax's preferences
    are divided by `temperature`.
    """

    def __init__(
        self,
        family: Family,
        weights: np.ndarray,
        environment: Environment,
        greedy: bool = False,
        seed: int | None = None,
        statistics: np.ndarray | None = None,
        temperature: float = 1.0,
    ) -> None:
        if not np.isfinite(weights).all():
            raise UserError("this run had diverged by this checkpoint; choose an earlier one")
        check_temperature(temperature, greedy, family)
        self.family: Any = family.at_temperature(temperature)
        self.weights, self.greedy = np.array(weights), greedy
        table = functools.partial(
            self.family.table, self.family.tempered(self.weights), greedy=greedy
        )
        super().__init__(environment, table, family.distribution(), statistics, seed)

    def _gaussian(self, seen: np.ndarray) -> Sequence[np.ndarray]:
        return self.family.gaussian(self.weights, seen)
