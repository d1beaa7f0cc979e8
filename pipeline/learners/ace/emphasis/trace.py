"""The follow-on trace."""

from typing import Any

from pipeline.component import Unit
from pipeline.features.base import Features
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import flush, where
from pipeline.learners.ace.parts import Emphasis, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class Followon(Emphasis):
    """An estimate of F, in which `emphasis_decay` may take the place of gamma."""

    emphasis_decay: Unit | None = None

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.has_decay = Constant(self.emphasis_decay is not None)
        self.decay = 0.0 if self.emphasis_decay is None else self.emphasis_decay

    def target(self, step: Step, carried: Lanes) -> Lanes:
        """T = c i + g rho_prev F_prev, where `carried` is rho_prev F_prev."""
        return step.weighted_interest + self.faded(step, carried)

    def faded(self, step: Step, carried: Lanes) -> Lanes:
        g = where(step.first, 0.0, self.decay) if self.has_decay else step.g
        return flush(g * carried, 1e-100)


class FollowonTrace(Followon):
    """F = T: unbiased for a fixed policy, and of high variance."""

    name = "trace"

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.carried = block.values()

    def update(self, step: Step) -> Lanes:
        followon = self.target(step, self.carried[0])
        self.carried[0] = step.rho * followon
        return followon
