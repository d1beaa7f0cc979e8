"""Real-valued features."""

from typing import Any

from pipeline.features.base import Features, Observation
from pipeline.spaces import Space


class Identity(Features):
    """The observation itself, then a constant 1 if `bias`. Step sizes are used as given."""

    name = "identity"
    binary = False
    branch_free = True

    bias: bool = True

    def setup(self, space: Space) -> None:
        self.size = self.active = space.dimensions + self.bias

    def encode(self, observation: Observation, x: Any) -> None:
        for d in range(x.active):
            x.put(d, d, observation[d] if d < len(observation) else 1.0)
