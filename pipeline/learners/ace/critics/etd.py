"""Emphatic TD (Sutton, Mahmood and White, 2016)."""

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class Etd(Critic):
    """ETD(lambda), with the actor's F.

    delta = r + g' w.x' - w.x
    z = rho (g lambda z + (lambda i + (1 - lambda) F) x)
    w += alpha_critic delta z
    """

    name = "etd"

    lambda_: Unit = 0.0
    alpha_critic: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.alpha = features.per_feature(self.alpha_critic)
        self.w, self.z = block.weights(features), block.trace(features)

    def update(self, step: Step, followon: Lanes) -> Lanes:
        delta = step.reward + step.next_g * self.w.dot(step.next_x) - self.w.dot(step.x)
        emphasis = self.lambda_ * step.interest + (1.0 - self.lambda_) * followon
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho * emphasis, step.x)
        self.w.add_trace(self.alpha * delta, self.z)
        return delta
