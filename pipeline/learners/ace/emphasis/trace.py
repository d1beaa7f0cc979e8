"""The follow-on trace."""

from pipeline.features.base import Features
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import flush
from pipeline.learners.ace.parts import Emphasis, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


@compiled
def followon_target(weighted_interest: Lanes, g: Lanes, carried: Lanes) -> Lanes:
    """T = c i + g rho_prev F_prev, where `carried` is rho_prev F_prev."""
    return weighted_interest + flush(g * carried, 1e-100)


class FollowonTrace(Emphasis):
    """F = T: unbiased for a fixed policy, and of high variance."""

    name = "trace"

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.carried = block.rows()

    def update(self, step: Step) -> Lanes:
        followon = followon_target(step.weighted_interest, step.g, self.carried[0])
        self.carried[0] = step.rho * followon
        return followon
