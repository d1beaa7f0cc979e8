"""The Fourier basis (Konidaris, Osentoski and Thomas, 2011)."""

from typing import Any

import numpy as np

from pipeline.component import Count
from pipeline.core import limits
from pipeline.features.base import Features, Observation, bounds
from pipeline.kernels.maths import clip, cos, fma
from pipeline.spaces import Space


class Fourier(Features):
    """cos(pi c.s) for every c in {0, ..., order}^d, with the last dimension fastest.

    s is the observation, scaled and clipped to [0, 1]. The first feature is a constant 1. Step
    sizes are used as given.
    """

    name = "fourier"
    binary = False
    branch_free = True
    dense_traces = True

    order: Count
    low: list[float] | None = None
    high: list[float] | None = None

    def setup(self, space: Space) -> None:
        self.floor, ceiling = bounds(self, space, self.low, self.high)
        self.size = self.active = (self.order + 1) ** space.dimensions
        limits.check("features that are all active", self.size)
        self.scale = 1 / (ceiling - self.floor)
        orders = np.indices([self.order + 1] * space.dimensions).reshape(space.dimensions, -1)
        self.frequencies = np.pi * orders.T.copy()

    def encode(self, observation: Observation, x: Any) -> None:
        for feature in range(x.active):
            angle = 0.0
            for d in range(len(observation)):
                scaled = clip((observation[d] - self.floor[d]) * self.scale[d], 0.0, 1.0)
                angle = fma(self.frequencies[feature, d], scaled, angle)
            x.put(feature, feature, cos(angle))
