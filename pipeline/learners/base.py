"""What a learner provides, and what it is given."""

from typing import ClassVar, NamedTuple

import numpy as np

from pipeline.component import Component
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
    """-1 where the episode or the experience ends here."""


class Block:
    """Settings that learn side by side. Parts of a learner get their storage from it."""

    def __init__(self, width: int, actions: int, dimensions: int, steps: int) -> None:
        self.width, self.actions, self.dimensions, self.steps = width, actions, dimensions, steps
        self.alarm = Rows(1, width)

    def weights(self, features: Features, outputs: int = 1) -> Weights:
        return Weights(features.size, outputs, self.alarm)

    def trace(self, features: Features, outputs: int = 1) -> Trace:
        return Trace(features.size, outputs, self.width)

    def rows(self, count: int = 1) -> Rows:
        return Rows(count, self.width)


class Learner(Component):
    """An update rule. Its real parameters hold lanes, so `update` must not branch on them."""

    package = "pipeline.learners"

    features: Features

    policy_kind: ClassVar[str] = "softmax"
    """How `weights` act when evaluated: a key of `pipeline.policies.linear.POLICIES`."""
    needs_behaviour_probability: ClassVar[bool] = False

    def setup(self, block: Block) -> None:
        """Check the parameters (raise UserError) and allocate. `weights` is what gets stored."""
        self.weights: Weights

    def update(self, transition: Transition) -> None:
        raise NotImplementedError

    def save(self, lane: int, out: np.ndarray) -> None:
        self.weights.save(lane, out)
