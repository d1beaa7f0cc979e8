"""Critics that keep importance ratios out of the trace, by cutting it according to the action."""

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import maximum, minimum
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.td import TraceCritic, td_error
from pipeline.policies.linear import LinearPolicy


class CutTrace(TraceCritic):
    """z = g c z + x, where c comes from the previous step;  w += alpha_critic rho delta z"""

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.c = block.rows()

    def update(self, step: Step, followon: Lanes) -> Lanes:
        delta = td_error(self.w, step)
        self.z.decay(step.g * self.c[0])
        self.z.add(1.0, step.x)
        self.w.add_trace(self.alpha * step.rho * delta, self.z)
        self.c[0] = self.cut(step.rho * step.behaviour_probability, step)
        return delta

    def cut(self, pi: Lanes, step: Step) -> Lanes:
        """c, given the target's probability of the step's action."""
        raise NotImplementedError


class TreeBackup(CutTrace):
    """Tree backup (Precup, Sutton and Singh, 2000) for state values: c = lambda pi[a].

    A density above 1 counts as 1, or the trace would grow.
    """

    name = "tree_backup"

    lambda_: Unit = 0.0

    def cut(self, pi: Lanes, step: Step) -> Lanes:
        return self.lambda_ * minimum(pi, 1.0)


class Vtrace(CutTrace):
    """V-trace (Espeholt et al., 2018), clipped in the trace only: c = lambda min(1, rho)."""

    name = "vtrace"

    lambda_: Unit = 0.0

    def cut(self, pi: Lanes, step: Step) -> Lanes:
        return self.lambda_ * minimum(step.rho, 1.0)


class Abtd(CutTrace):
    """ABTD (after Mahmood, Yu and Sutton, 2017): c = pi[a] min(xi, 1 / max(pi[a], b))."""

    name = "abtd"

    xi: NonNegative = 0.0

    def cut(self, pi: Lanes, step: Step) -> Lanes:
        return pi * minimum(self.xi, 1.0 / maximum(pi, step.behaviour_probability))
