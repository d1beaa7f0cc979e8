"""The parts that ACE is composed from, and what each is told of a step."""

from typing import ClassVar, NamedTuple

from pipeline.component import DISCRETE, Component
from pipeline.features.base import Features, Observation
from pipeline.kernels.lanes import Lanes, Mask
from pipeline.kernels.sparse import Binary
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearFamily, LinearPolicy, Softmax


class Step(NamedTuple):
    x: Binary
    """The critic's features before the step; `next_x` after it."""
    next_x: Binary
    observation: Observation
    next_observation: Observation
    action: int
    """Or, if continuous, a tuple of floats."""
    behaviour_probability: float
    reward: float
    first: bool
    g: Lanes
    """0 on an episode's first step, else gamma."""
    next_g: Lanes
    """0 if the episode terminated, else gamma."""
    rho: Lanes
    interest: Lanes
    weighted_interest: Lanes
    """c i: the interest, times 1 - g when normalizing."""


class Part(Component):
    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        """Allocate. `features` are the critic's; `policy` is the actor's, set at each step's state."""


class Interest(Part):
    package = "pipeline.learners.ace.interests"

    def at(self, observation: Observation, first: Mask) -> Lanes:
        """i, from 0 up, for the state before a step. `first` is whether an episode starts there."""
        raise NotImplementedError

    def rule(self) -> "Interest":
        """What is compiled."""
        return self


class Emphasis(Part):
    package = "pipeline.learners.ace.emphasis"

    def update(self, step: Step) -> Lanes:
        """Learn from the step, and return F."""
        raise NotImplementedError


class Critic(Part):
    package = "pipeline.learners.ace.critics"

    has_action_values: ClassVar[bool] = False

    def update(self, step: Step, followon: Lanes) -> Lanes:
        """Learn from the step, and return its TD error as it was before."""
        raise NotImplementedError

    def action_value(self, x: Binary, action: int) -> Lanes:
        raise NotImplementedError


class Actor(Part):
    package = "pipeline.learners.ace.actors"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    needs_action_values: ClassVar[bool] = False

    def policies(self, features: Features, actions: int) -> LinearFamily:
        """The family whose weights it learns."""
        return LinearFamily(Softmax, features, actions)

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        raise NotImplementedError
