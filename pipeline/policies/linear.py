"""Policies whose preference for each action is linear in the features."""

import copy
from typing import Self

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct, compiled
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import exp, maximum, where
from pipeline.kernels.weights import Weights


class LinearPolicy(Struct):
    """After `at(observation)`, `x` holds its features and `pi[a]` each action's probability."""

    def __init__(self, features: Features, weights: Weights, actions: int) -> None:
        self.features, self.weights, self.actions = features, weights, Constant(actions)
        self.x = features.vector()
        self.pi = Rows(actions, weights.rows.width)

    def twin(self) -> Self:
        """The same weights, with an `x` and a `pi` of its own."""
        other = copy.copy(self)
        other.x, other.pi = self.features.vector(), Rows(self.actions, self.pi.width)
        return other

    def at(self, observation: Observation) -> None:
        self.features.encode(observation, self.x)
        self.at_x()

    def at_x(self) -> None:
        top = -np.inf
        for action in range(self.actions):
            self.pi[action] = self.weights.dot(self.x, action)
            top = maximum(top, self.pi[action])
        total = 0.0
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
        return exp(shortfall)


class Greedy(LinearPolicy):
    """Ties share the probability equally."""

    def odds(self, shortfall: float) -> float:
        return where(shortfall < 0.0, 0.0, 1.0)


POLICIES: dict[str, type[LinearPolicy]] = {"softmax": Softmax, "greedy": Greedy}


@compiled
def sample(probabilities: Rows, actions: int, uniform: float) -> int:
    """The action whose stretch of the unit interval holds the draw. For one lane only."""
    chosen, below = 0, 0.0
    for action in range(actions - 1):
        below += probabilities[action]
        chosen += uniform >= below
    return chosen
