"""TD with gradient correction."""

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class GradientCritic(Critic):
    """What TDC, TDRC and GQ share. Every right-hand side is read before the step's changes.

    delta = r + g' w.x' - w.x
    z = rho (g lambda z + x)
    w += alpha_critic (delta z - g' (1 - lambda) (z.h) x')
    h += alpha_h (delta z - (h.x) x - beta h)
    """

    beta = 0.0

    lambda_: Unit = 0.0
    alpha_critic: NonNegative

    def allocate(self, block: Block, features: Features, alpha_h: Lanes, outputs: int = 1) -> None:
        self.alpha_w = features.per_feature(self.alpha_critic)
        self.alpha_h = features.per_feature(alpha_h)
        self.w = block.weights(features, outputs)
        self.h = block.shrinking_weights(features, outputs)
        self.z = block.trace(features, outputs)

    def update(self, step: Step, followon: Lanes) -> Lanes:
        w, h, z, x, output = self.w, self.h, self.z, step.x, self.output(step)
        delta = step.reward + step.next_g * self.next_value(step) - w.dot(x, output)
        z.decay(step.rho * step.g * self.lambda_)
        z.add(step.rho, x, output)
        hx = h.dot(x, output)
        keep = 1.0 - self.alpha_h * self.beta
        zh = h.follow(z, keep, self.alpha_h * delta, w, self.alpha_w * delta)
        self.add_next(-self.alpha_w * step.next_g * (1.0 - self.lambda_) * zh, step)
        h.add(-self.alpha_h * hx, x, output)
        return delta

    def output(self, step: Step) -> int:
        """Which block of the weights holds x."""
        return 0

    def next_value(self, step: Step) -> Lanes:
        """w.x'"""
        return self.w.dot(step.next_x)

    def add_next(self, amount: Lanes, step: Step) -> None:
        """w += amount x'"""
        self.w.add(amount, step.next_x)


class Tdc(GradientCritic):
    """TDC(lambda), with a step size of its own for the correction weights."""

    name = "tdc"

    alpha_correction: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.allocate(block, features, self.alpha_correction)
