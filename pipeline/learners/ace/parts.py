"""The parts that ACE is composed from, and what each is told of a step."""

from typing import ClassVar, NamedTuple

from pipeline.component import DISCRETE, Component
from pipeline.features.base import Features, Observation
from pipeline.kernels.lanes import Lanes, Mask
from pipeline.kernels.sparse import FeatureVector
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearFamily, LinearPolicy, Softmax


class Step(NamedTuple):
    """One transition, as ACE's parts see it.

    `rho` is the importance ratio, `interest` is i, and `first` is whether an episode starts here.
    """

    x: FeatureVector
    """The critic's features before the step; `next_x` after it."""
    next_x: FeatureVector
    observation: Observation
    next_observation: Observation
    action: int
    """Or, if continuous, a tuple of floats."""
    behaviour_probability: float
    reward: float
    """In prediction, the cumulant."""
    first: bool
    g: Lanes
    """0 on an episode's first step, else the previous step's `next_g`."""
    next_g: Lanes
    """0 if the episode terminated, else the discount."""
    rho: Lanes
    interest: Lanes
    weighted_interest: Lanes
    """c i: the interest, times 1 - g when normalizing."""


class Part(Component):
    needs_model: ClassVar[bool] = False
    """Whether ACE gives this critic or emphasis a `self.model` of the finite MDP, before `setup`."""

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        """Get storage from `block`, in plain Python.

        `features` are the critic's. `policy` is the actor's, and at each `update` its `x` and `pi`
        are those of the step's state.
        """


class Interest(Part):
    """How much each state matters to ACE. Write `at`."""

    package = "pipeline.learners.ace.interests"

    def at(self, observation: Observation, first: Mask) -> Lanes:
        """i, from 0 up, for the state before a step. `first` is whether an episode starts there."""
        raise NotImplementedError

    def rule(self) -> "Interest":
        """The object whose `at` is compiled: itself, unless several interests share one class."""
        return self


class Emphasis(Part):
    """Estimates the follow-on F of each step's state. Write `setup` and `update`."""

    package = "pipeline.learners.ace.emphasis"

    def update(self, step: Step) -> Lanes:
        """Learn from the step, and return F."""
        raise NotImplementedError


class Critic(Part):
    """Learns values, for ACE or for prediction. Write `setup` and `update`.

    Prediction stores the weights that it keeps in `self.w`.
    """

    package = "pipeline.learners.critics"

    has_action_values: ClassVar[bool] = False

    def update(self, step: Step, followon: Lanes) -> Lanes:
        """Learn from the step, given its follow-on F. Return the TD error from before the change."""
        raise NotImplementedError

    def action_value(self, x: FeatureVector, action: int) -> Lanes:
        """q(s, action) for the state with features x. Only with `has_action_values`."""
        raise NotImplementedError


class Actor(Part):
    """Improves ACE's policy. Write `setup` and `update`."""

    package = "pipeline.learners.ace.actors"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    needs_action_values: ClassVar[bool] = False

    def policies(self, features: Features, actions: int) -> LinearFamily:
        """The family whose weights it learns."""
        return LinearFamily(Softmax, features, actions)

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        """Change `policy.weights`, which has an output for each action's preference.

        `emphasis` is M, and `delta` the TD error. The critic has already learned from the step.
        """
        raise NotImplementedError
