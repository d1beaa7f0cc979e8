"""What a distance provides."""

import numpy as np

from pipeline.component import Component
from pipeline.environments.base import Environment


class Distance(Component):
    """How far apart two of the swarm's walkers are. Write `between`."""

    package = "pipeline.experience.distances"

    def setup(self, environment: Environment) -> None:
        """Check the parameters against the environment (raise UserError)."""

    def between(self, one: np.ndarray, other: np.ndarray) -> float:
        """A finite number, for two flat observations. This runs compiled."""
        raise NotImplementedError
