"""The policy gradient, summed over all actions."""

from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.actors.gradient import GradientActor
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class AllActions(GradientActor):
    """theta[k] += alpha_actor M pi[k] (q[k] - pi.q) x, with q read after the critic's update."""

    name = "all_actions"
    needs_action_values = True

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.q = block.values(block.actions)

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        value = 0.0
        for k in range(policy.actions):
            self.q[k] = critic.action_value(step.x, k)
            value += policy.pi[k] * self.q[k]
        for k in range(policy.actions):
            self.gradient[k] = self.gain() * emphasis * policy.pi[k] * (self.q[k] - value)
        self.ascend(policy, emphasis)
