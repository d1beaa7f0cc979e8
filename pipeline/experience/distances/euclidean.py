"""The default distance."""

import math

import numpy as np

from pipeline.experience.distances.base import Distance


class Euclidean(Distance):
    """The straight line between two observations, each dimension in its own units."""

    name = "euclidean"

    def between(self, one: np.ndarray, other: np.ndarray) -> float:
        squares = 0.0
        for d in range(len(one)):
            squares += (one[d] - other[d]) ** 2
        return math.sqrt(squares)
