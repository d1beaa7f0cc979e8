"""Feature vectors, held as their active entries."""

from typing import Any, Self

import numpy as np

from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import Constant, Struct


class _Indices(np.ndarray):
    """Checks what plain Python assigns to it, as compiled code does for users' features."""

    limit = 2**32

    def __setitem__(self, entry: Any, value: Any) -> None:
        for index in np.ravel(value).tolist():
            check_index(int(index), self.limit)
        super().__setitem__(entry, value)


class Binary(Struct):
    """A vector of `size` entries that is 1 at `indices`, which are distinct, and 0 elsewhere."""

    def __init__(self, active: int, size: int) -> None:
        self.active, self.size = Constant(active), size
        self.indices = np.zeros(active, np.uint32).view(_Indices)
        self.indices.limit = size

    def check(self, output: int, outputs: int, size: int) -> None:
        """That this vector fits one of `outputs` blocks of `size` entries."""
        check_index(output, outputs)
        if self.size > size:
            for entry in range(self.active):
                check_index(self.indices[entry], size)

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

    def __init__(self, active: int, size: int) -> None:
        super().__init__(active, size)
        self.values = np.zeros(active)

    def value(self, entry: int) -> float:
        return self.values[entry]

    def assign(self, other: Self) -> None:
        for entry in range(self.active):
            self.indices[entry], self.values[entry] = other.indices[entry], other.values[entry]
