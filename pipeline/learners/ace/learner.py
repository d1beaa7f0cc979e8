"""ACE: one step of emphasis, critic and actor, in that order."""

from typing import Any, cast

import numpy as np

from pipeline.component import ANY_ACTIONS, Unit
from pipeline.environments.finite import FiniteMdp
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import where
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.model import Model, NoModel
from pipeline.learners.ace.parts import Actor, Critic, Emphasis, Interest, Step
from pipeline.learners.base import Profile, Recipe
from pipeline.learners.block import Block, Transition
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.learners.stepwise import StepLearner


class Ace(StepLearner):
    """Off-policy actor-critic whose actor is weighted by M = (1 - eta) i + eta F.

    With eta = 0 it is OffPAC.
    """

    name = "ace"
    action_kinds = ANY_ACTIONS
    needs_behaviour_probability = True

    critic: Critic = cast(Any, "tdrc")
    emphasis: Emphasis = cast(Any, "trace")
    actor: Actor = cast(Any, "sampled")
    interest: Interest = cast(Any, "uniform")
    normalize: bool = False
    gamma: Unit
    eta: Unit = 1.0
    critic_features: Features | None = None
    actor_schedule: Schedule | None = None
    critic_schedule: Schedule | None = None

    def setup(self, block: Block) -> None:
        if self.actor.needs_action_values and not self.critic.has_action_values:
            raise UserError(
                f"actor {self.actor.name} needs action values, which critic {self.critic.name} "
                "does not learn; use critic: gq"
            )
        family = self.actor.policies(self.features, block.actions)
        self.weights = block.weights(self.features, family.shape[0])
        self.policy = family.policy(self.features, self.weights, greedy=False)
        own = self.critic_features
        self.shares_features = Constant(own is None)
        features = own or self.features
        x = own.vector() if own else self.policy.x
        self.pair, self.online = block.pair(features, x, features.vector()), Constant(block.online)
        self.interest = self.interest.rule()
        self.model = self._model(block)
        for part in (self.interest, self.emphasis, self.critic, self.actor):
            part.setup(block, self.pair.features, self.policy)
        self.actor_clock = clock(self.actor_schedule, self.actor)
        self.critic_clock = clock(self.critic_schedule, self.critic)

    def _model(self, block: Block) -> NoModel:
        """The finite MDP under the policy, which a critic and an emphasis that need it share."""
        parts: dict[str, Any] = {"critic": self.critic, "emphasis": self.emphasis}
        needing = {role: part for role, part in parts.items() if part.needs_model}
        if not needing:
            return NoModel()
        if "emphasis" in needing and getattr(self.critic, "emphasis_decay", None) is not None:
            raise UserError(f"emphasis {self.emphasis.name} takes no emphasis_decay; leave it out")
        role, first = next(iter(needing.items()))
        model = Model(
            f"{role} {first.name}", block, self.policy, self.gamma, self.interest, self.normalize
        )
        for part in needing.values():
            part.model = model
        return model

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        profile, mdp = super().profile(recipe, settings, source, checkpoints), source.environment
        solves = any(getattr(part, "needs_model", False) for part in recipe.classes.values())
        if solves and isinstance(mdp, FiniteMdp):  # each step evaluates the policy in every state
            return profile._replace(seconds=profile.seconds * (1 + len(mdp.probability) / 2))
        return profile

    def behave(self, observation: Observation) -> Rows:
        self.pair.look(observation)
        if not self.shares_features:
            self.features.encode(observation, self.policy.x)
        self.policy.at_x()
        return self.policy.pi

    def update(self, transition: Transition) -> None:
        observation, action, b, reward, next_observation, terminated, first, _ = transition
        if not self.online:  # or else it has just chosen the action
            self.behave(observation)
        self.pair.look_ahead(next_observation)
        g, next_g = where(first, 0.0, self.gamma), where(terminated, 0.0, self.gamma)
        rho = self.policy.probability(action) / b
        interest = self.interest.at(observation, first)
        weighted_interest = where(self.normalize, 1.0 - g, 1.0) * interest
        step = Step(
            self.pair.x, self.pair.next_x, observation, next_observation, action, b, reward, first,
            g, next_g, rho, interest, weighted_interest,
        )  # fmt: skip

        self.model.update(step)
        followon = self.critic_clock.scale(self.emphasis).update(step)
        emphasis = (1.0 - self.eta) * interest + where(self.eta > 0.0, self.eta * followon, 0.0)
        metric("rho", rho)
        metric("emphasis", emphasis)
        metric("followon", followon)
        delta = self.critic_clock.scale(self.critic).update(step, followon)
        metric("td_error", delta)
        self.actor_clock.scale(self.actor).update(step, self.policy, self.critic, emphasis, delta)
        self.pair.move_on(next_observation)
        self.actor_clock.tick()
        self.critic_clock.tick()
