"""Policies whose preference for each action is linear in the features."""

import copy
from typing import Any, Self

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct, kernel
from pipeline.kernels.lanes import Lanes, OneLane, Rows
from pipeline.kernels.maths import any_lane, by_precision, exp_from, fma, maximum, where
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights
from pipeline.policies.distributions import Categorical, Distribution
from pipeline.policies.family import Family, divided


class LinearPolicy(Struct):
    """After `at(observation)`, `x` holds its features and `pi[a]` each action's probability."""

    def __init__(self, features: Features, weights: Weights, actions: int) -> None:
        self.features, self.weights, self.actions = features, weights, Constant(actions)
        self.x = features.vector()
        single = getattr(weights, "single", False)  # stored weights are summed in double
        self.pi = Rows(actions, weights.width, None, np.float32 if single else np.float64)
        self.distribution: Distribution = Categorical(self.actions)

    def twin(self) -> Self:
        """The same weights, with an `x` and a `pi` of its own."""
        other = copy.copy(self)
        other.x, other.pi = self.features.vector(), self.pi.zeros(len(self.pi))
        return other

    def at(self, observation: Observation) -> None:
        self.features.encode(observation, self.x)
        self.at_x()

    def probability(self, action: Any) -> Lanes:
        """The probability of a discrete action, or the density of a continuous one."""
        return self.distribution.probability(self.pi, action)

    def preferences(self) -> Lanes:
        """Leave each action's preference at `x` in `pi`, and return the greatest."""
        self.weights.dot_each(self.x, self.pi)
        top = -np.inf
        for action in range(self.actions):
            top = maximum(top, self.pi[action])
        return top

    def at_x(self) -> None:
        self.normalize(self.preferences())

    def normalize(self, top: Lanes) -> None:
        """Turn the preferences in `pi`, of which `top` is the greatest, into probabilities."""
        total = -0.0
        for action in range(self.actions):
            self.pi[action] = self.odds(self.pi[action] - top)
            total += self.pi[action]
        if any_lane(total != 1.0):  # a greedy policy seldom has to wait for the division
            share = 1.0 / total
            for action in range(self.actions):
                self.pi[action] *= share

    def explore(self, epsilon: Lanes) -> Rows:
        """Spread a share epsilon of the probability evenly over the actions, and return `pi`."""
        for action in range(self.actions):
            self.pi[action] = (1.0 - epsilon) * self.pi[action] + epsilon / self.actions
        return self.pi

    def odds(self, shortfall: float) -> float:
        """An action's odds against the best one, from the difference of their preferences."""
        raise NotImplementedError


class Softmax(LinearPolicy):
    """pi = softmax(w x). Make one in `setup`, from the features, the weights and the number of actions.

    After `at(observation)`, `x` holds the features and `pi[a]` each action's probability.
    """

    def odds(self, shortfall: float) -> float:
        # In single precision the odds stay above 6e-16, so that their products are not denormal.
        return exp_from(by_precision(shortfall, -230.0, -35.0), shortfall)


class Greedy(LinearPolicy):
    """Takes the action with the greatest w.x, and ties share the probability. It is used as `Softmax` is."""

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

    def tempered(self, weights: np.ndarray) -> np.ndarray:
        return weights if self.temperature == 1 else divided(weights, self.temperature)

    def policy(self, features: Features, weights: Any, greedy: bool) -> LinearPolicy:
        return (Greedy if greedy else self.kind)(features, weights, self.actions)

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        return self.pi_at(weights, observations, greedy)

    def distribution(self, width: int = 1) -> Distribution:
        return Categorical(Constant(self.actions))

    def pi_at(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        """The compiled policy's `pi` at each observation."""
        stored = StoredWeights(self, 1)
        stored.read(np.asarray(weights, np.float64).reshape(1, *self.shape))
        return tabulate(self.policy(self.features, stored, greedy), observations)


class StoredWeights(Struct):
    """Many policies' weights, read where they lie. `numbers[0]` says whose each lane uses."""

    def __init__(self, family: LinearFamily, lanes: int) -> None:
        self.outputs, self.size, self.width = Constant(family.shape[0]), family.features.size, 1
        self.numbers = Rows(1, lanes)
        self.own = OneLane(self.numbers)

    def read(self, weights: np.ndarray) -> None:
        """`weights` is (policies, actions, features), perhaps with gaps between the policies."""
        size, gap = weights.itemsize, weights.strides[0]
        if not weights[0].flags.c_contiguous or gap % size or gap < 0:
            weights = np.ascontiguousarray(weights)
        self.policy_stride = weights.strides[0] // size
        length = self.policy_stride * (len(weights) - 1) + weights[0].size
        self.flat = np.lib.stride_tricks.as_strided(weights, (length,), (size,), writeable=False)

    def dot_each(self, x: FeatureVector, out: Rows) -> None:
        """out[k] = w[k] . x for every action k, summed as `Weights.dot` does, for the same bits."""
        for output in range(self.outputs):
            first = np.uint64(int(self.own[0]) * self.policy_stride + output * self.size)
            total, other = -0.0, -0.0
            for entry in range(x.active):
                weight = self.flat[first + x.indices[entry]]
                total, other = other, fma(weight, x.value(entry), total)
            out[output] = total + other


def tabulate(policy: LinearPolicy, observations: np.ndarray) -> np.ndarray:
    """A compiled policy's `pi` at each observation."""
    out = np.zeros((len(observations), len(policy.pi)))
    _probabilities(policy, np.array(observations, np.float64, order="C"), out)
    return out


@kernel
def _probabilities(policy: LinearPolicy, observations: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(observations)):
        policy.at(observations[row])
        for entry in range(policy.distribution.size):
            out[row, entry] = policy.pi[entry]
