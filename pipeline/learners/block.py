"""What a step-by-step update rule is given: its storage, and each transition."""

import copy
from typing import NamedTuple, Self

from pipeline.features.base import Features, Observation
from pipeline.kernels.lanes import Rows
from pipeline.kernels.trace import Trace
from pipeline.kernels.weights import Weights


class Transition(NamedTuple):
    observation: Observation
    action: int
    behaviour_probability: float
    reward: float
    next_observation: Observation
    terminated: bool
    first: bool
    """Whether this is the first step of an episode."""
    next_action: int
    """For a learner that looks ahead; -1 where the episode or the experience ends here."""


class Block:
    """Settings that learn side by side. Parts of a learner get their storage from it."""

    def __init__(self, width: int, actions: int, dimensions: int, steps: int) -> None:
        self.width, self.actions, self.dimensions, self.steps = width, actions, dimensions, steps
        self.alarm = Rows(1, width)

    def share(self, actions: int, dimensions: int) -> Self:
        """For one of several agents, which diverge together."""
        other = copy.copy(self)
        other.actions, other.dimensions = actions, dimensions
        return other

    def weights(self, features: Features, outputs: int = 1) -> Weights:
        return Weights(features.size, outputs, self.alarm)

    def trace(self, features: Features, outputs: int = 1) -> Trace:
        return Trace(features.size, outputs, self.width)

    def rows(self, count: int = 1) -> Rows:
        return Rows(count, self.width)
