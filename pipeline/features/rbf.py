"""Radial basis functions."""

import math
from typing import Any

import numpy as np

from pipeline.component import Count, Positive
from pipeline.core import limits
from pipeline.features.base import Features, Observation, bounds
from pipeline.kernels.maths import exp, fma
from pipeline.spaces import Space


class Rbf(Features):
    """exp(-|s - c|^2 / (2 width^2)) for each centre c of a grid, then a constant 1 if `bias`.

    Dimension d has `centers[d]` evenly spaced centres from low to high (a single one lies midway),
    with the last dimension fastest. Distances count in those spacings. Step sizes are used as given.
    """

    name = "rbf"
    binary = False
    branch_free = True
    dense_traces = True

    centers: list[Count]
    width: Positive = 1.0
    bias: bool = True
    low: list[float] | None = None
    high: list[float] | None = None

    def setup(self, space: Space) -> None:
        low, high = bounds(self, space, self.low, self.high, centers=self.centers)
        self.size = self.active = math.prod(self.centers) + self.bias
        limits.check("features that are all active", self.size)
        counts = np.array(self.centers)
        spacing = (high - low) / np.maximum(counts - 1, 1)
        places = np.array(list(np.ndindex(*self.centers))) + 0.5 * (counts == 1)
        self.points, self.scale = low + places * spacing, 1 / (spacing * self.width)

    def encode(self, observation: Observation, x: Any) -> None:
        for feature in range(len(self.points)):
            squared = 0.0
            for d in range(len(observation)):
                distance = (observation[d] - self.points[feature, d]) * self.scale[d]
                squared = fma(distance, distance, squared)
            x.put(feature, feature, exp(-0.5 * squared))
        if self.bias:
            x.put(len(self.points), len(self.points), 1.0)
