"""Emphatic TD (Sutton, Mahmood and White, 2016)."""

from pipeline.component import Unit
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.critics.td import TraceCritic, td_error
from pipeline.learners.ace.parts import Step


class Etd(TraceCritic):
    """ETD(lambda), with the learner's F; `emphasis_decay` makes it ETD(lambda, beta).

    z = rho (g lambda z + (lambda i + (1 - lambda) F) x)
    w += alpha_critic delta z
    """

    name = "etd"
    unshared = ("emphasis_decay",)

    lambda_: Unit = 0.0
    emphasis_decay: Unit | None = None

    def update(self, step: Step, followon: Lanes) -> Lanes:
        delta = td_error(self.w, step)
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho * self.emphasis(step, followon), step.x)
        self.w.add_trace(self.alpha * delta, self.z)
        return delta

    def emphasis(self, step: Step, followon: Lanes) -> Lanes:
        return self.lambda_ * step.interest + (1.0 - self.lambda_) * followon
