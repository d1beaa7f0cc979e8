"""True online emphatic TD (van Hasselt, Mahmood and Sutton, 2014; Sutton, 2015)."""

from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import where
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.learners.critics.etd import Etd
from pipeline.policies.linear import LinearPolicy


class TrueOnlineEtd(Etd):
    """ETD(lambda) with a dutch trace.

    m = lambda i + (1 - lambda) F
    z = rho (g lambda z + m (1 - alpha_critic rho g lambda z.x) x)
    w += alpha_critic (delta z + (w.x - v_old) (z - rho m x))

    v_old is the previous step's w.x', read before its change. The source keeps alpha_critic
    inside z, where a small one would pass for a trace that has faded. Only a schedule's share of
    it is kept there.
    """

    name = "true_online_etd"

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        super().setup(block, features, policy)
        self.old_value, self.first_alpha, self.alpha_share = block.rows(), self.alpha, 1.0

    def update(self, step: Step, followon: Lanes) -> Lanes:
        w, z, x, alpha = self.w, self.z, step.x, self.first_alpha
        value, next_value = w.dot(x), w.dot(step.next_x)
        delta = step.reward + step.next_g * next_value - value
        moved = where(step.first, 0.0, value - self.old_value[0])
        weight = self.alpha_share * step.rho * self.emphasis(step, followon)
        z.decay(step.rho * step.g * self.lambda_)
        z.add(weight * (1.0 - alpha * z.dot(x)), x)
        w.add_trace(alpha * (delta + moved), z)
        w.add(-alpha * moved * weight, x)
        self.old_value[0] = next_value
        return delta
