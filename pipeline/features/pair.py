"""The features on both sides of a transition."""

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane
from pipeline.kernels.sparse import FeatureVector


class Pair(Struct):
    """Holds `x` and `next_x`, and encodes an observation only if it is new to that side.

    `trajectories` is how many lanes an observation has.
    """

    def __init__(
        self,
        features: Features,
        x: FeatureVector,
        next_x: FeatureVector,
        dimensions: int,
        trajectories: int,
    ) -> None:
        self.features, self.x, self.next_x = features, x, next_x
        self.seen, self.next_seen = Rows(dimensions, trajectories), Rows(dimensions, trajectories)
        self.dimensions = Constant(dimensions) if dimensions <= 12 else dimensions
        self.seen.array[:] = self.next_seen.array[:] = np.nan

    def look(self, observation: Observation) -> None:
        """Make `x` the observation's features."""
        if self.is_new(observation, self.seen):
            self.features.encode(observation, self.x)

    def look_ahead(self, observation: Observation) -> None:
        """Make `next_x` the observation's features."""
        if self.is_new(observation, self.next_seen):
            self.features.encode(observation, self.next_x)

    def move_on(self, next_observation: Observation) -> None:
        """Call after a step's update, since its `next_x` is usually the next step's `x`."""
        self.x.assign(self.next_x)
        for d in range(self.dimensions):
            self.seen[d] = next_observation[d]

    def is_new(self, observation: Observation, seen: Rows) -> bool:
        """Whether the observation differs from `seen` in any lane. It then becomes `seen`."""
        new = False
        for d in range(self.dimensions):
            new = new | (observation[d] != seen[d])
            seen[d] = observation[d]
        return any_lane(new)
