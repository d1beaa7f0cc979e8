"""The policy gradient, sampled at the action that was taken."""

from pipeline.component import NonNegative
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.parts import Actor, Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class Sampled(Actor):
    """theta[k] += alpha_actor rho M delta (1{k = a} - pi[k]) x"""

    name = "sampled"

    alpha_actor: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.alpha = policy.features.per_feature(self.alpha_actor)
        self.sizes = block.rows(block.actions)

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        size = self.alpha * step.rho * emphasis * delta
        for k in range(policy.actions):
            self.sizes[k] = size * ((k == step.action) - policy.pi[k])
        policy.weights.add_each(self.sizes, policy.x)
