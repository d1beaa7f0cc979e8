"""Feature vectors, held as their active entries."""

from typing import Self

import numpy as np

from pipeline.kernels.compiled import Constant, Struct


class Binary(Struct):
    """A vector that is 1 at `indices`, which are distinct, and 0 elsewhere."""

    def __init__(self, active: int) -> None:
        self.active = Constant(active)
        self.indices = np.zeros(active, np.uint32)

    def value(self, entry: int) -> float:
        return 1.0

    def assign(self, other: Self) -> None:
        for entry in range(self.active):
            self.indices[entry] = other.indices[entry]

    def squared_norm(self) -> float:
        total = 0.0
        for entry in range(self.active):
            total += self.value(entry) * self.value(entry)
        return total


class Real(Binary):
    """A vector that holds `values` at `indices`."""

    def __init__(self, active: int) -> None:
        super().__init__(active)
        self.values = np.zeros(active)

    def value(self, entry: int) -> float:
        return self.values[entry]

    def assign(self, other: Self) -> None:
        for entry in range(self.active):
            self.indices[entry], self.values[entry] = other.indices[entry], other.values[entry]
