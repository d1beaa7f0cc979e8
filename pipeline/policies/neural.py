"""Policies whose preferences come from a net."""

from collections.abc import Callable

import numpy as np

from pipeline.policies.family import Family


class NeuralFamily(Family):
    """Weights are all of a net's parameters in one vector. The policy is a softmax of its outputs."""

    itemsize = 4

    def __init__(
        self, logits: Callable[[np.ndarray, np.ndarray], np.ndarray], size: int, actions: int
    ) -> None:
        self.logits, self.shape, self.actions = logits, (size,), actions

    def probabilities(
        self, weights: np.ndarray, observations: np.ndarray, greedy: bool = False
    ) -> np.ndarray:
        # Finite weights on the way to diverging can still overflow.
        logits = np.nan_to_num(self.logits(weights, observations), posinf=1e300, neginf=-1e300)
        shortfall = logits - logits.max(axis=1, keepdims=True)
        odds = shortfall == 0 if greedy else np.exp(shortfall)
        return odds / odds.sum(axis=1, keepdims=True)
