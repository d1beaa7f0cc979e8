"""A distance for the swarm that gives each dimension the same weight, whatever its units.

plugins: [examples/scaled_distance.py]
experience: {name: swarm, distance: {name: scaled, power: 2}}
"""

import numpy as np

from pipeline.plugin import Distance, Environment, Positive, UserError


class Scaled(Distance):
    """The Minkowski distance, with each dimension divided by its range."""

    name = "scaled"

    power: Positive = 2.0

    def setup(self, environment: Environment) -> None:
        self.ranges = np.subtract(environment.space.high, environment.space.low, dtype=float)
        if not np.isfinite(self.ranges).all():
            raise UserError(f"scaled needs bounded observations, which {environment.name} lacks")

    def between(self, one: np.ndarray, other: np.ndarray) -> float:
        total = 0.0
        for d in range(len(one)):
            total += (abs(one[d] - other[d]) / self.ranges[d]) ** self.power
        return total ** (1 / self.power)
