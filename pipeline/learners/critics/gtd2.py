"""GTD2(lambda) (Sutton et al., 2009), and its proximal form (Liu et al., 2015)."""

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.td import TraceCritic, td_error
from pipeline.policies.linear import LinearPolicy


class Gtd2(TraceCritic):
    """Descends the projected Bellman error, with h as its estimate of the expected TD error.

    z = rho (g lambda z + x)
    w += alpha_critic ((h.x) x - g' (1 - lambda) (z.h) x')
    h += alpha_correction (delta z - (h.x) x)
    """

    name = "gtd2"
    sums_over_trace = True

    lambda_: Unit = 0.0
    alpha_correction: NonNegative

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.alpha_h, self.h = features.per_feature(self.alpha_correction), block.weights(features)

    def update(self, step: Step, followon: Lanes) -> Lanes:
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho, step.x)
        delta = td_error(self.w, step)
        self.learn(step, delta, self.h.dot(step.x), self.h.dot_trace(self.z))
        return delta

    def learn(self, step: Step, delta: Lanes, hx: Lanes, zh: Lanes) -> None:
        self.descend(step, delta, hx, zh)

    def descend(self, step: Step, delta: Lanes, hx: Lanes, zh: Lanes) -> None:
        """Change w and h, given delta, h.x and z.h."""
        self.w.add(self.alpha * hx, step.x)
        self.w.add(-self.alpha * step.next_g * (1.0 - self.lambda_) * zh, step.next_x)
        self.h.add_trace(self.alpha_h * delta, self.z)
        self.h.add(-self.alpha_h * hx, step.x)


class Pgtd2(Gtd2):
    """Proximal GTD2: the step of gtd2, with delta and h read where that step would end."""

    name = "pgtd2"

    def learn(self, step: Step, delta: Lanes, hx: Lanes, zh: Lanes) -> None:
        self.descend(step, delta, hx, zh)
        # A step is linear in these three, so the differences replace the first step by the second.
        w, h = self.w, self.h
        self.descend(step, td_error(w, step) - delta, h.dot(step.x) - hx, h.dot_trace(self.z) - zh)
