"""The features on both sides of a transition."""

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Struct
from pipeline.kernels.sparse import Binary


class Pair(Struct):
    """After `move`, `x` and `next_x` are set. One step's `next_x` is usually the next step's `x`."""

    def __init__(self, features: Features, x: Binary, dimensions: int) -> None:
        self.features, self.x, self.next_x = features, x, features.vector()
        self.encoded = np.full(dimensions, np.nan)

    def move(self, observation: Observation, next_observation: Observation) -> None:
        same = True
        for d in range(len(self.encoded)):
            same &= observation[d] == self.encoded[d]
            self.encoded[d] = next_observation[d]
        if same:
            self.x.assign(self.next_x)
        else:
            self.features.encode(observation, self.x)
        self.features.encode(next_observation, self.next_x)
