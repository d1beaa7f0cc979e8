"""The policy gradient of a Gaussian policy, sampled at the action that was taken."""

import math
from typing import Any

from pipeline.component import CONTINUOUS
from pipeline.features.base import Features
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import log
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.actors.gradient import GradientActor, NoBonus
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.gaussian import Deviation, LinearGaussianFamily, softplus_slope
from pipeline.policies.linear import LinearFamily, LinearPolicy

UNIT_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)


class Gaussian(GradientActor):
    """theta += alpha_actor rho M delta grad log pi(a), where pi is normal with mean theta x.

    With `sd: learned`, sd = softplus(u) for further outputs u. In each dimension:

    z = (a - mean) / sd
    d log pi / d mean = z / sd
    d log pi / d u = (z^2 - 1) softplus'(u) / sd
    """

    name = "gaussian"
    action_kinds = CONTINUOUS

    sd: Deviation = 1.0

    def policies(self, features: Features, actions: int) -> LinearFamily:
        return LinearGaussianFamily(features, actions, self.sd)

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.learns_sd = Constant(self.sd == "learned")
        super().setup(block, features, policy)

    def entropy(self, block: Block) -> NoBonus:
        return Widening(self.entropy_bonus) if self.learns_sd else NoBonus()

    def update(
        self, step: Step, policy: LinearPolicy, critic: Critic, emphasis: Lanes, delta: Lanes
    ) -> None:
        size, dimensions = self.gain() * step.rho * emphasis * delta, policy.actions
        action: Any = step.action
        for d in range(dimensions):
            sd = policy.pi[dimensions + d]
            precision = 1.0 / sd
            z = (action[d] - policy.pi[d]) * precision
            self.gradient[d] = size * z * precision
            if self.learns_sd:
                metric("sd", sd)
                self.gradient[dimensions + d] = size * (z * z - 1) * softplus_slope(sd) * precision
        self.ascend(policy, emphasis)


class Widening(NoBonus):
    """gradient[u] += M entropy_bonus softplus'(u) / sd, since H is the sum of ln sd and a constant."""

    def __init__(self, bonus: Lanes) -> None:
        self.bonus = bonus

    def add(self, gradient: Rows, policy: LinearPolicy, emphasis: Lanes) -> None:
        entropy = 0.0
        for k in range(policy.actions, 2 * policy.actions):
            entropy += log(policy.pi[k]) + UNIT_ENTROPY
            gradient[k] += emphasis * self.bonus * softplus_slope(policy.pi[k]) / policy.pi[k]
        metric("entropy", entropy)
