"""What observations and continuous actions look like."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

UNBOUNDED = 1e30
"""Gymnasium environments write "no bound" as infinity, or as the largest float32."""
TOO_WIDE_TO_SCALE = 1e6
"""Dividing by a real bound beyond this would leave a net's inputs all but constant."""


def is_bound(values: ArrayLike, below: float = UNBOUNDED) -> np.ndarray:
    """Which of these limit anything."""
    return np.abs(values) < below


@dataclass(frozen=True)
class Space:
    """Flat vectors of floats between `low` and `high`, both included."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    discrete: bool = False
    """Whether every entry is a whole number."""
    names: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    """What an observation was flattened from, if it is more than a vector."""

    def __post_init__(self) -> None:
        """Lists and arrays become tuples, since spaces are compared and hashed."""
        for name in ("low", "high", "names", "shape"):
            if isinstance(value := getattr(self, name), list | np.ndarray):
                object.__setattr__(self, name, tuple(np.asarray(value).tolist()))

    def part(self, dimensions: slice) -> "Space":
        low, high, names = self.low[dimensions], self.high[dimensions], self.names[dimensions]
        return Space(low, high, self.discrete, names)

    @property
    def dimensions(self) -> int:
        return len(self.low)

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many values each dimension of a discrete space takes."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    @property
    def states(self) -> int:
        return math.prod(self.sizes)
