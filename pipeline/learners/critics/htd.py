"""Hybrid TD (Hackman, 2012; White and White, 2016)."""

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.td import TraceCritic, td_error
from pipeline.policies.linear import LinearPolicy


class Htd(TraceCritic):
    """HTD(lambda), whose correction vanishes on-policy.

    z = rho (g lambda z + x);  y = g lambda y + x
    w += alpha_critic (delta z + ((z - y).h) (x - g' x'))
    h += alpha_correction (delta z - (y.h) (x - g' x'))
    """

    name = "htd"
    sums_over_trace = True

    lambda_: Unit = 0.0
    alpha_correction: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.alpha_h = features.per_feature(self.alpha_correction)
        self.h, self.y = block.weights(features), block.trace(features)

    def update(self, step: Step, followon: Lanes) -> Lanes:
        w, h, z, y = self.w, self.h, self.z, self.y
        delta = td_error(w, step)
        z.decay(step.rho * step.g * self.lambda_)
        z.add(step.rho, step.x)
        y.decay(step.g * self.lambda_)
        y.add(1.0, step.x)
        zh, yh = h.dot_trace(z), h.dot_trace(y)
        w.add_trace(self.alpha * delta, z)
        w.add(self.alpha * (zh - yh), step.x)
        w.add(-self.alpha * (zh - yh) * step.next_g, step.next_x)
        h.add_trace(self.alpha_h * delta, z)
        h.add(-self.alpha_h * yh, step.x)
        h.add(self.alpha_h * yh * step.next_g, step.next_x)
        return delta
