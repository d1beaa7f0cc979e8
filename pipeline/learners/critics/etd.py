"""Emphatic TD (Sutton, Mahmood and White, 2016)."""

from pipeline.component import Unit
from pipeline.features.base import Features
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.metrics import metric
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.td import TraceCritic, td_error
from pipeline.policies.linear import LinearPolicy


class Etd(TraceCritic):
    """ETD(lambda), with the learner's F; `emphasis_decay` makes it ETD(lambda, beta).

    z = rho (g lambda z + (lambda i + (1 - lambda) F) x)
    w += alpha_critic delta z
    """

    name = "etd"

    lambda_: Unit = 0.0
    emphasis_decay: Unit | None = None

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.predicts = Constant(block.target is not None)

    def update(self, step: Step, followon: Lanes) -> Lanes:
        delta = td_error(self.w, step)
        self.z.decay(step.rho * step.g * self.lambda_)
        self.z.add(step.rho * self.emphasis(step, followon), step.x)
        self.w.add_trace(self.alpha * delta, self.z)
        return delta

    def emphasis(self, step: Step, followon: Lanes) -> Lanes:
        emphasis = self.lambda_ * step.interest + (1.0 - self.lambda_) * followon
        if self.predicts:  # in ACE, the word means the actor's
            metric("emphasis", emphasis)
        return emphasis
