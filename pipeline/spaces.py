"""What observations look like."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Space:
    """Observations are flat vectors of floats between `low` and `high`, both included."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    discrete: bool = False
    """Whether every entry is a whole number."""
    names: tuple[str, ...] = ()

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
