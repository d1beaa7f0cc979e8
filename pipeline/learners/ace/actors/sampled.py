"""The policy gradient, sampled at the action that was taken."""

from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.actors.gradient import GradientActor
from pipeline.learners.ace.parts import Critic, Step
from pipeline.policies.linear import LinearPolicy


class Sampled(GradientActor):
    """theta[k] += alpha_actor rho M delta (1{k = a} - pi[k]) x"""

    name = "sampled"

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        size = self.gain() * step.rho * emphasis * delta
        for k in range(policy.actions):
            self.gradient[k] = size * ((k == step.action) - policy.pi[k])
        self.ascend(policy, emphasis)
