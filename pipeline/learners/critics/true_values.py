"""The policy's true values, in the place of a critic that learns."""

from pipeline.component import DISCRETE
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.sparse import FeatureVector
from pipeline.learners.ace.model import Model
from pipeline.learners.ace.parts import Critic, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class TrueValues(Critic):
    """On a finite MDP, solves for the present policy's values at every step.

    v = (I - P)^-1 r, with P the discounted matrix of transitions
    delta = r + g' v(s') - v(s)
    """

    name = "true_values"
    action_kinds = DISCRETE
    has_action_values = needs_model = True

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.model: Model
        self.v, self.q = (block.rows(len(self.model.observations)) for _ in range(2))

    def update(self, step: Step, followon: Lanes) -> Lanes:
        model, v = self.model, self.v
        for s in range(len(v)):
            v[s] = model.rewards[s]
        model.system.solve(v, False)
        return step.reward + step.next_g * v[model.next_state()] - v[model.state()]

    def action_value(self, x: FeatureVector, action: int) -> Lanes:
        model, q = self.model, self.q
        for s in range(len(q)):  # lanes may be in different states
            q[s] = 0.0
            for n in range(model.bounds[s], model.bounds[s + 1]):
                if model.action[n] == action:
                    later = model.discount(n) * self.v[model.destination[n]]
                    q[s] += model.probability[n] * (model.reward[n] + later)
        return q[model.state()]
