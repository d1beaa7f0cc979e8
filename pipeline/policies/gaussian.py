"""Gaussian policies whose mean is linear in the features."""

from typing import Any, Literal

import numpy as np

from pipeline.component import Positive
from pipeline.features.base import Features
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import exp_below_709, log, maximum, where
from pipeline.kernels.weights import Weights
from pipeline.policies.distributions import Normal
from pipeline.policies.family import GaussianFamily
from pipeline.policies.linear import LinearFamily, LinearPolicy

Deviation = Positive | Literal["learned"]
"""The type of a parameter `sd`."""


class FixedSd(LinearPolicy):
    """After `at(observation)`, `pi` holds the means W x, and then `sd` for each dimension."""

    def __init__(self, features: Features, weights: Weights, actions: int, sd: float) -> None:
        super().__init__(features, weights, actions)
        self.distribution = Normal(actions, weights.width)
        self.pi, self.sd = self.pi.zeros(2 * actions), float(sd)

    def at_x(self) -> None:
        self.weights.dot_each(self.x, self.pi)
        for d in range(self.actions):
            self.pi[self.actions + d] = self.deviation(self.pi[self.actions + d])

    def deviation(self, output: Lanes) -> Lanes:
        return self.sd


class LearnedSd(FixedSd):
    """The deviations are the softplus of as many outputs again."""

    def deviation(self, output: Lanes) -> Lanes:
        return softplus(output)


@compiled
def softplus(x: Lanes) -> Lanes:
    """ln(1 + e^x), which stays above 0 and keeps its precision there."""
    small = exp_below_709(-abs(x))
    rounded_off = small - ((1.0 + small) - 1.0)
    return maximum(x, 0.0) + (log(1.0 + small) + rounded_off)


@compiled
def softplus_slope(value: Lanes) -> Lanes:
    """The derivative of `softplus` where it has this value: 1 - e^-value."""
    series = value * (1.0 - value * (0.5 - value * (1 / 6)))
    return where(value < 1e-4, series, 1.0 - exp_below_709(-value))


class LinearGaussianFamily(GaussianFamily, LinearFamily):
    """Weights are (dimensions, features), with as many rows again for a learned deviation."""

    def __init__(self, features: Features, actions: int, sd: Deviation) -> None:
        self.features, self.actions, self.sd = features, actions, sd
        self.shape = (actions * (2 if sd == "learned" else 1), features.size)

    def policy(self, features: Features, weights: Any, greedy: bool) -> LinearPolicy:
        if greedy:
            return FixedSd(features, weights, self.actions, 0.0)
        if self.sd == "learned":
            return LearnedSd(features, weights, self.actions, 0.0)
        return FixedSd(features, weights, self.actions, self.sd)

    def gaussian(
        self, weights: np.ndarray, observations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = np.hsplit(self.pi_at(weights, observations), 2)
        return mean, sd
