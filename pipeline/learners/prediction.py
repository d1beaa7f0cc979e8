"""Off-policy prediction: critics learn the values of fixed policies from one stream."""

import copy
from typing import Any, Self, cast

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.target import Target, ValueFamily
from pipeline.experience.targets.policy_value import PolicyValue
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant, Struct, compiled
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import any_lane, where
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.emphasis.trace import FollowonTrace
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.base import Recipe
from pipeline.learners.block import Block, NeedsOneLane, Transition
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.learners.stepwise import InitialWeights, StepLearner


class TargetPolicy(Struct):
    """What prediction k's critic gets in the actor's place. `at(observation)` fills `pi`."""

    def __init__(self, learner: "Prediction", k: int, actions: int) -> None:
        self.target, self.k, self.features = learner.target, k, learner.features
        self.actions, self.distribution = Constant(actions), learner.distribution
        self.pi = learner.pi

    def twin(self) -> Self:
        """The same policy, with a `pi` of its own."""
        other = copy.copy(self)
        other.pi = Rows(len(self.pi), self.pi.width)
        return other

    def at(self, observation: Observation) -> None:
        self.target.fill(self.k, observation, self.pi)


class Prediction(StepLearner):
    """Learns w[k], so that w[k].x estimates prediction k of the experiment's `predict`.

    Each prediction has its own copy of the critic, and its own follow-on trace F. Online, the
    target policy acts.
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
            raise UserError("prediction learns value functions, and has no agents; remove `agents`")
        assert recipe.target
        features = Features.over(environment.space, recipe.fixed["features"])
        return ValueFamily(features, Target.of(recipe.target, environment), environment)

    def setup(self, block: Block) -> None:
        assert block.target
        self.distribution = block.target.distribution_for(block.environment)
        features, self.target = self.features, _in_lanes(block.target, block)
        if self.critic.needs_model:
            raise UserError(
                f"critic {self.critic.name} learns nothing, and is for ACE; use td, say"
            )
        if self.critic.has_action_values:
            raise UserError(
                f"critic {self.critic.name} learns action values, and prediction needs state "
                "values; use tdc, say"
            )
        count, decay = self.target.count, getattr(self.critic, "emphasis_decay", None)
        self.critics = (self.critic, *(copy.copy(self.critic) for _ in range(count - 1)))
        self.emphases = tuple(FollowonTrace(emphasis_decay=decay) for _ in range(count))
        self.pi = Rows(self.distribution.size, block.trajectories)
        for k, critic in enumerate(self.critics):
            policy: Any = TargetPolicy(self, k, block.actions)
            for part in (self.emphases[k], critic):
                part.setup(block, features, policy)
            if getattr(getattr(critic, "w", None), "outputs", 0) != 1:
                raise UserError(
                    f"prediction stores the critic's `w`, so critic {critic.name} needs "
                    "`self.w = block.weights(features)` in its setup"
                )
            block.initialize(cast(Any, critic).w, self.initial_weights)
        self.weights = cast(Any, self.critic).w
        self.pair = block.pair(features, features.vector(), features.vector())
        self.discounts = Rows(count, block.trajectories)
        """The previous step's discounts, and 0 for a prediction that passed over it."""
        self.general = Constant(not isinstance(self.target, PolicyValue))
        self.clock = clock(self.critic_schedule, self.critic)

    def behave(self, observation: Observation) -> Rows:
        self.target.fill(0, observation, self.pi)
        return self.pi

    def update(self, transition: Transition) -> None:
        self.pair.look(transition.observation)
        self.pair.look_ahead(transition.next_observation)
        for k in range(len(self.critics)):
            g = where(transition.first, 0.0, self.discounts[k])
            interest = self.target.interest(k, transition.observation)
            if any_lane(interest != 0.0) or any_lane(g != 0.0):
                self.learn(k, transition, g, interest)
            else:
                self.discounts[k] = 0.0
                _name_metrics(np.nan, np.nan, np.nan)  # so that each prediction keeps its columns
        self.pair.move_on(transition.next_observation)
        self.clock.tick()

    def learn(self, k: int, transition: Transition, g: Lanes, interest: Lanes) -> None:
        """Update prediction k, which the previous step reached with the discount g."""
        observation, action, b, reward, next_observation, terminated, first, _ = transition
        self.target.fill(k, observation, self.pi)
        rho = self.distribution.probability(self.pi, action) / b
        cumulant = self.target.cumulant(k, observation, action, reward, next_observation)
        discount = self.target.discount(k, observation, action, next_observation)
        self.discounts[k] = next_g = where(terminated, 0.0, discount)
        if self.general:  # a discount of 0 ends the prediction's own episode
            first = g == 0.0
        step = Step(
            self.pair.x, self.pair.next_x, observation, next_observation, action, b, cumulant, first,
            g, next_g, rho, interest, interest,
        )  # fmt: skip
        followon = self.emphases[k].update(step)
        delta = self.clock.scale(self.critics[k]).update(step, followon)
        _name_metrics(rho, followon, delta)

    def save(self, lane: int, out: np.ndarray) -> None:
        for k in range(len(self.critics)):
            critic: Any = self.critics[k]
            critic.w.save(lane, out[k : k + 1])


@compiled
def _name_metrics(rho: Lanes, followon: Lanes, delta: Lanes) -> None:
    metric("rho", rho)
    metric("followon", followon)
    metric("td_error", delta)


def _in_lanes(target: Target, block: Block) -> Target:
    """The target as this block can use it. Only one policy's value suits every kind of block."""
    if isinstance(target, PolicyValue):
        target.policy = block.each_lane(target.policy)
    elif block.online:
        raise UserError(
            f"online, one target policy acts, which takes `predict: {{policy: ..., gamma: ...}}`; "
            f"give {target.name} a behaviour, such as `experience: uniform`"
        )
    elif block.own_trajectories:  # a prediction passes over a step in all lanes or in none
        raise NeedsOneLane
    return target
