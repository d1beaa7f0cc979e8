"""Random numbers for update rules, from a stream of each cell's own."""

import numpy as np

from pipeline.kernels.compiled import Struct
from pipeline.kernels.generators import Generators
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import floor, whole


class Draws(Struct):
    """Every setting of a run gets the same numbers. Make one with `block.random()`."""

    def __init__(self, generators: list[np.random.Generator], width: int) -> None:
        self.generators, self.count = Generators(generators), len(generators)
        self.latest = Rows(1, width)

    def uniform(self) -> Lanes:
        """A number from 0 to below 1."""
        for lane in range(self.count):
            self.latest[0, lane] = self.generators.of(lane).random()
        return self.latest[0]

    def normal(self) -> Lanes:
        """A draw from the standard normal distribution."""
        for lane in range(self.count):
            self.latest[0, lane] = self.generators.of(lane).standard_normal()
        return self.latest[0]

    def integer(self, count: int) -> int:
        """A whole number from 0 to `count` - 1."""
        return whole(floor(self.uniform() * count))
