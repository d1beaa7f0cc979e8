"""TD with regularized corrections (Ghiassian et al., 2020)."""

from pipeline.component import NonNegative
from pipeline.features.base import Features
from pipeline.learners.block import Block
from pipeline.learners.critics.tdc import GradientCritic
from pipeline.policies.linear import LinearPolicy


class Tdrc(GradientCritic):
    """TDC with a single step size, whose correction weights are drawn toward zero by `beta`."""

    name = "tdrc"

    beta: NonNegative = 1.0

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.allocate(block, features, self.alpha_critic)
