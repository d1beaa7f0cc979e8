"""Off-policy prediction: one of ACE's critics learns the values of a fixed policy."""

import copy
from typing import Any, Self, cast

from pipeline.component import ANY_ACTIONS
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.target import Target, ValueFamily
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import where
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.emphasis.trace import FollowonTrace
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.base import Recipe
from pipeline.learners.block import Block, Transition
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.learners.stepwise import InitialWeights, StepLearner


class TargetPolicy(Struct):
    """What a critic gets in the actor's place. After `at(observation)`, `pi` holds the target's."""

    def __init__(self, target: Target, features: Features, block: Block) -> None:
        self.behaviour, self.features = block.each_lane(target.policy), features
        self.actions, self.distribution = Constant(block.actions), target.distribution()
        self.pi = Rows(self.distribution.size, block.trajectories)

    def twin(self) -> Self:
        """The same policy, with a `pi` of its own."""
        other = copy.copy(self)
        other.pi = Rows(len(self.pi), self.pi.width)
        return other

    def at(self, observation: Observation) -> None:
        self.behaviour.fill(observation, self.pi)


class Prediction(StepLearner):
    """Learns w, so that w.x is the value of the experiment's `predict` policy.

    Interest is 1 on every step, and F is the follow-on trace. Online, the target policy acts.
    """

    name = "prediction"
    action_kinds = ANY_ACTIONS
    needs_behaviour_probability = True
    predicts = True

    critic: Critic = cast(Any, "td")
    initial_weights: InitialWeights = None
    critic_schedule: Schedule | None = None

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> ValueFamily:
        if recipe.fixed["agents"]:
            raise UserError("prediction learns one value function; remove `agents`")
        assert recipe.target
        features = Features.over(environment.space, recipe.fixed["features"])
        return ValueFamily(features, Target.of(recipe.target, environment))

    def setup(self, block: Block) -> None:
        features, critic = self.features, self.critic
        if critic.has_action_values:
            raise UserError(
                f"critic {critic.name} learns action values, and prediction needs state values; "
                "use tdc, say"
            )
        assert block.target
        self.gamma, self.policy = block.target.gamma, TargetPolicy(block.target, features, block)
        self.pair = block.pair(features, features.vector(), features.vector())
        self.emphasis = FollowonTrace(emphasis_decay=getattr(critic, "emphasis_decay", None))
        for part in (self.emphasis, critic):
            part.setup(block, features, cast(Any, self.policy))
        self.weights = cast(Any, getattr(critic, "w", None))
        if getattr(self.weights, "outputs", 0) != 1:
            raise UserError(
                f"prediction stores the critic's `w`, so critic {critic.name} needs "
                "`self.w = block.weights(features)` in its setup"
            )
        block.initialize(self.weights, self.initial_weights)
        self.clock = clock(self.critic_schedule, critic)

    def behave(self, observation: Observation) -> Rows:
        self.policy.at(observation)
        return self.policy.pi

    def update(self, transition: Transition) -> None:
        observation, action, b, reward, next_observation, terminated, first, _ = transition
        self.pair.look(observation)
        self.pair.look_ahead(next_observation)
        g, next_g = where(first, 0.0, self.gamma), where(terminated, 0.0, self.gamma)
        rho = self.policy.distribution.probability(self.behave(observation), action) / b
        step = Step(
            self.pair.x, self.pair.next_x, observation, next_observation, action, b, reward, first,
            g, next_g, rho, 1.0, 1.0,
        )  # fmt: skip
        followon = self.emphasis.update(step)
        metric("rho", rho)
        metric("followon", followon)
        delta = self.clock.scale(self.critic).update(step, followon)
        metric("td_error", delta)
        self.pair.move_on(next_observation)
        self.clock.tick()
