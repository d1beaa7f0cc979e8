"""A policy: from observations to a distribution over actions.

Whatever is played, filmed, mapped or scored one at a time is a `Policy`: a learner's checkpoint, a
behaviour, or a user's function.
"""

import copy
import functools
import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pipeline.environments import gym_spaces
from pipeline.environments.base import Environment, statistics_size
from pipeline.environments.unknown import Unknown
from pipeline.errors import UserError
from pipeline.policies.distributions import Distribution, Normal, distribution_for, log_density

Table = Callable[[np.ndarray], np.ndarray]
"""From flat observations (n, dimensions) to a row of a `Distribution` for each, (n, size)."""

Probabilities = Callable[[np.ndarray], Any]
"""From observations (n, dimensions) to each action's probability (n, actions).

For continuous actions it gives the actions themselves (n, action dimensions), or a pair (mean, sd).
"""


class Policy:
    """`policy(observation)` draws an action, both as Gymnasium has them.

    A policy that was learned under running statistics, as of `NormalizeObservation`, holds them in
    `statistics`. It takes raw observations, and applies them itself.

    Args:
        environment: Where it acts.
        table: From flat observations (n, dimensions), as all the environment's wrappers leave them,
            to a row for each: the actions' probabilities, or the means and then the deviations.
        distribution: What a row describes, if it is neither of those.
        statistics: The wrappers' running statistics at the time when it was learned.
        seed: Of the actions that calling it draws.
    """

    def __init__(
        self,
        environment: Environment,
        table: Table,
        distribution: Distribution | None = None,
        statistics: np.ndarray | None = None,
        seed: int | None = None,
    ) -> None:
        self.environment, self.table, self.statistics = environment, table, statistics
        self.distribution = distribution or distribution_for(environment)
        self.rng = np.random.default_rng(seed)

    @staticmethod
    def of_function(
        environment: Environment, act: Callable[[Any], Any], statistics: np.ndarray | None = None
    ) -> "Policy":
        """The policy of a function from one Gymnasium observation to one Gymnasium action."""
        observations, actions = gym_spaces.spaces_of(environment)
        shaped, row = gym_spaces.unflattener(observations), _certainty(environment, actions)
        return Policy(
            environment,
            lambda flat: np.array([row(act(shaped(one))) for one in flat]),
            statistics=statistics,
        )

    @staticmethod
    def of_probabilities(environment: Environment, function: Probabilities) -> "Policy":
        """The policy of a function from observations (n, dimensions) to probabilities (n, actions).

        For continuous actions it gives the actions themselves, or a pair of means and deviations.
        """
        check = _checked_gaussian if environment.continuous_actions else _checked_probabilities
        return Policy(
            environment, lambda flat: check(function(flat), (len(flat), environment.actions))
        )

    @property
    def continuous(self) -> bool:
        return self.environment.continuous_actions

    def normalized(self) -> Self:
        """The same policy for observations that are normalised already, as in rows of experience."""
        other = copy.copy(self)
        other.statistics = None
        return other

    def table_in(self, environment: Environment) -> Table:
        """`table`, for an environment that may lack the wrappers whose statistics this policy has."""
        if self.statistics is None or statistics_size(environment):
            return self.table
        return lambda observations: self.table(self._seen(observations))

    def probabilities(self, observations: np.ndarray) -> np.ndarray:
        """(observations, actions) for flat observations (observations, dimensions)."""
        if self.continuous:
            raise UserError("continuous actions have no probabilities; use mean, sd or log_density")
        return self.table(self._seen(observations))

    def mean(self, observations: np.ndarray) -> np.ndarray:
        """For continuous actions: (observations, action dimensions), before any clipping."""
        return self._moments(observations)[0]

    def sd(self, observations: np.ndarray) -> np.ndarray:
        """The standard deviations around `mean`, which a greedy policy does not use."""
        return self._moments(observations)[1]

    def log_density(self, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """(observations,), for continuous actions (observations, action dimensions)."""
        mean, sd = self._moments(observations)
        if np.size(actions) != math.prod(mean.shape):
            raise UserError(f"expected actions of shape {mean.shape}, not {np.shape(actions)}")
        return log_density(mean, sd, np.reshape(actions, mean.shape))

    def action(self, observation: Any) -> Any:
        """The action as one integer, or as a flat vector that has not been clipped."""
        pi = self.table(self._seen(self._flat(observation)[None]))[0]
        if self.continuous:
            return np.array(self.distribution.sample(pi, self.distribution.noise(self.rng)))
        chances = pi.cumsum()
        return int(np.searchsorted(chances / chances[-1], self.rng.random(), "right"))

    def __call__(self, observation: Any) -> Any:
        return self.environment.gymnasium_action(self.action(observation))

    def _moments(self, observations: np.ndarray) -> Sequence[np.ndarray]:
        if not isinstance(self.distribution, Normal):
            raise UserError("only a Gaussian policy has a mean, an sd and a density")
        return self._gaussian(self._seen(observations))

    def _gaussian(self, seen: np.ndarray) -> Sequence[np.ndarray]:
        return np.hsplit(self.table(seen), 2)

    @functools.cached_property
    def _normalizer(self) -> Any:
        environment: Any = self.environment
        return environment.normalizer(self.statistics)

    def _seen(self, observations: np.ndarray) -> np.ndarray:
        """A caller's observations, checked, and in the form that `table` takes."""
        raw = self.statistics is not None
        dimensions = (self._normalizer if raw else self.environment.space).dimensions
        observations = np.asarray(observations, np.float64)
        if observations.shape[1:] != (dimensions,):
            raise UserError(
                f"expected observations of shape (n, {dimensions}), not {observations.shape}"
            )
        if np.isnan(observations).any():
            row, dimension = np.argwhere(np.isnan(observations))[0]
            raise UserError(f"observation {row} is NaN in dimension {dimension}")
        return self._normalizer(observations) if raw else observations

    def _flat(self, observation: Any) -> np.ndarray:
        if isinstance(self.environment, Unknown):
            observation = self.environment.numbered(observation)
        space = getattr(self.environment, "observation_space", None)
        space = space if self.statistics is None else self._normalizer.space
        ends_in_info = isinstance(observation, tuple) and isinstance(observation[-1], dict)
        if ends_in_info and not (isinstance(space, Sequence) and isinstance(space[-1], Mapping)):
            raise UserError("this is all that `reset` or `step` gave; pass its first item alone")
        try:
            return np.hstack(list(map(np.ravel, gym_spaces.leaves(observation, space))))
        except LookupError:
            raise UserError(f"{reprlib.repr(observation)} is not in {space}") from None


def _certainty(environment: Environment, space: Any) -> Callable[[Any], np.ndarray]:
    """A function from a Gymnasium action to the distribution that is certain to draw it."""
    flat, count = gym_spaces.flattener(space), environment.actions
    number = functools.cache(lambda digits: gym_spaces.number(space, digits))

    def row(action: Any) -> np.ndarray:
        pi = np.zeros(2 * count if environment.continuous_actions else count)
        try:
            values = np.asarray(flat(action), np.float64).ravel()
            if not environment.continuous_actions:
                pi[number(tuple(values.tolist()))] = 1.0
                return pi
            if len(values) == count and np.isfinite(values).all():
                pi[:count] = values
                return pi
        except (TypeError, ValueError, LookupError, UserError):
            pass
        raise UserError(
            f"the policy gave {reprlib.repr(action)}; it must give one action in {space}"
        )

    return row


def _checked_gaussian(answer: Any, shape: tuple[int, int]) -> np.ndarray:
    mean, sd = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, 0.0)
    fits = np.shape(mean) == shape and (np.size(sd) in (1, shape[1]) or np.shape(sd) == shape)
    if not (fits and np.isfinite(mean).all() and (np.isfinite(sd) & np.greater_equal(sd, 0)).all()):
        raise UserError(
            f"the policy gave {answer}; it must give finite actions of shape {shape}, or a pair of "
            "such means and their deviations"
        )
    return np.hstack([mean, np.full(shape, sd)], dtype=float)


def _checked_probabilities(answer: Any, shape: tuple[int, int]) -> np.ndarray:
    """NaN passes, as in evaluation: weights on the verge of divergence can overflow."""
    pi = np.asarray(answer, float)
    if pi.shape != shape or (pi < 0).any() or (abs(pi.sum(axis=1) - 1) > 1e-4).any():
        raise UserError(
            f"the policy gave {reprlib.repr(pi.tolist())}; it must give probabilities of shape "
            f"{shape} that add up to 1"
        )
    return pi
