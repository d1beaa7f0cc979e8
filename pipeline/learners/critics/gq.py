"""GQ(lambda), in the form of the ACE authors: rho also scales the new x in the trace."""

from pipeline.component import DISCRETE, NonNegative
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.sparse import FeatureVector
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.tdc import GradientCritic
from pipeline.policies.linear import LinearPolicy


class Gq(GradientCritic):
    """TDC over states and actions: x lies in the action's block, and x' is spread by pi(.|s')."""

    name = "gq"
    action_kinds = DISCRETE
    has_action_values = True

    alpha_correction: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.allocate(block, features, self.alpha_correction, outputs=block.actions)
        self.next_policy = policy.twin()

    def output(self, step: Step) -> int:
        return step.action

    def next_value(self, step: Step) -> Lanes:
        self.next_policy.at(step.next_observation)
        expected = 0.0
        for action in range(self.next_policy.actions):
            expected += self.next_policy.pi[action] * self.w.dot(step.next_x, action)
        return expected

    def add_next(self, amount: Lanes, step: Step) -> None:
        for action in range(self.next_policy.actions):
            self.w.add(amount * self.next_policy.pi[action], step.next_x, action)

    def action_value(self, x: FeatureVector, action: int) -> Lanes:
        return self.w.dot(x, action)
