"""Off-policy TD(lambda) (Precup, Sutton and Dasgupta, 2001)."""

from typing import ClassVar

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.weights import Weights
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


@compiled
def td_error(w: Weights, step: Step) -> Lanes:
    """delta = r + g' w.x' - w.x"""
    return step.reward + step.next_g * w.dot(step.next_x) - w.dot(step.x)


class TraceCritic(Critic):
    """Has weights `w`, an eligibility trace `z`, and a step size `alpha` for each feature."""

    sums_over_trace: ClassVar[bool] = False

    alpha_critic: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.alpha = features.per_feature(self.alpha_critic)
        self.w = block.weights(features)
        self.z = block.trace(features, summed=self.sums_over_trace)


class Td(TraceCritic):
    """TD(lambda) with importance sampling. Off-policy, it can diverge at any step size.

    z = rho (g lambda z + x)
    w += alpha_critic delta z
    """

    name = "td"

    lambda_: Unit = 0.0

    def update(self, step: Step, followon: Lanes) -> Lanes:
        delta = td_error(self.w, step)
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho, step.x)
        self.w.add_trace(self.alpha * delta, self.z)
        return delta
