"""A learned estimate of the follow-on weighting."""

import numpy as np

from pipeline.component import NonNegative
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.emphasis.trace import Followon
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class Direct(Followon):
    """f += alpha_emphasis (T - f.x) x, except on a run's first step; then F = f.x."""

    name = "direct"

    alpha_emphasis: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.alpha = features.per_feature(self.alpha_emphasis)
        self.f = block.weights(features)
        self.carried = block.values()
        self.started = np.zeros(1, bool)

    def update(self, step: Step) -> Lanes:
        followon = self.f.dot(step.x)
        if self.started[0]:
            target = self.target(step, self.carried[0])
            change = self.alpha * (target - followon)
            self.f.add(change, step.x)
            followon += change * step.x.squared_norm()
        self.started[0] = True
        self.carried[0] = step.rho * followon
        return followon
