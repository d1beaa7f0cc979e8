"""Policies that come from a net."""

from collections.abc import Callable

import numpy as np

from pipeline.policies.family import Family, GaussianFamily


class _Neural(Family):
    """Weights are all of a net's parameters in one vector. `net` takes them and observations."""

    itemsize = 4
    fixed_batch = True

    def __init__(
        self, net: Callable[[np.ndarray, np.ndarray], np.ndarray], size: int, actions: int
    ) -> None:
        self.net, self.shape, self.actions = net, (size,), actions

    def outputs(self, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Finite, though weights on the way to diverging can overflow."""
        return np.nan_to_num(self.net(weights, observations), posinf=1e300, neginf=-1e300)


class NeuralFamily(_Neural):
    """The policy is a softmax of the net's outputs."""

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        logits = self.outputs(weights, observations)
        shortfall = logits - logits.max(axis=1, keepdims=True)
        odds = shortfall == 0 if greedy else np.exp(shortfall / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)


class NeuralGaussianFamily(_Neural, GaussianFamily):
    """The net's outputs are the means, then the deviations."""

    def gaussian(
        self, weights: np.ndarray, observations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = np.hsplit(self.outputs(weights, observations), 2)
        return mean, sd
