"""Policies whose preference for each action is linear in the features."""

import copy
from typing import Self

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct, compiled, kernel
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import exp_below_709, maximum, where, whole
from pipeline.kernels.weights import Weights, weights
from pipeline.policies.family import Family


class LinearPolicy(Struct):
    """After `at(observation)`, `x` holds its features and `pi[a]` each action's probability."""

    def __init__(self, features: Features, weights: Weights, actions: int) -> None:
        self.features, self.weights, self.actions = features, weights, Constant(actions)
        self.x = features.vector()
        self.pi = Rows(actions, weights.width)

    def twin(self) -> Self:
        """The same weights, with an `x` and a `pi` of its own."""
        other = copy.copy(self)
        other.x, other.pi = self.features.vector(), Rows(self.actions, self.pi.width)
        return other

    def at(self, observation: Observation) -> None:
        self.features.encode(observation, self.x)
        self.at_x()

    def preferences(self) -> Lanes:
        """Leave each action's preference at `x` in `pi`, and return the greatest."""
        self.weights.dot_each(self.x, self.pi)
        top = -np.inf
        for action in range(self.actions):
            top = maximum(top, self.pi[action])
        return top

    def at_x(self) -> None:
        top, total = self.preferences(), 0.0
        for action in range(self.actions):
            self.pi[action] = self.odds(self.pi[action] - top)
            total += self.pi[action]
        share = 1.0 / total
        for action in range(self.actions):
            self.pi[action] *= share

    def odds(self, shortfall: float) -> float:
        """An action's odds against the best one, from the difference of their preferences."""
        raise NotImplementedError


class Softmax(LinearPolicy):
    def odds(self, shortfall: float) -> float:
        return exp_below_709(shortfall)


class Greedy(LinearPolicy):
    """Ties share the probability equally."""

    def odds(self, shortfall: float) -> float:
        return where(shortfall < 0.0, 0.0, 1.0)


class Linear(Family):
    """Weights have an entry for each of the `features`."""

    features: Features

    def in_run(self, seed: int, run: int) -> Self:
        self.features.in_run(seed, run)
        return self


class LinearFamily(Linear):
    """Weights are (actions, features)."""

    def __init__(self, kind: type[LinearPolicy], features: Features, actions: int) -> None:
        self.kind, self.features, self.actions = kind, features, actions
        self.shape = (actions, features.size)

    def policy(self, width: int, greedy: bool) -> LinearPolicy:
        """With room for `width` sets of weights."""
        room = weights(self.features.size, self.actions, Rows(1, width))
        return (Greedy if greedy else self.kind)(self.features, room, self.actions)

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        policy, out = self.policy(1, greedy), np.zeros((len(observations), self.actions))
        policy.weights.rows.array.reshape(self.features.size, -1)[:, : self.actions] = weights.T
        _probabilities(policy, np.array(observations, np.float64, order="C"), out)
        return out


@kernel
def _probabilities(policy: LinearPolicy, observations: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(observations)):
        policy.at(observations[row])
        for action in range(policy.actions):
            out[row, action] = policy.pi[action]


@compiled
def sample(probabilities: Rows, actions: int, uniform: Lanes) -> int:
    """The action whose stretch of the unit interval holds the draw."""
    chosen, below = 0.0, 0.0
    for action in range(actions - 1):
        below += probabilities[action]
        chosen += where(uniform >= below, 1.0, 0.0)
    return whole(chosen)
