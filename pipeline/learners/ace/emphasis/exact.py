"""The exact follow-on weighting."""

import functools

import numpy as np

from pipeline.component import DISCRETE
from pipeline.errors import UserError
from pipeline.experience.visits import state_distribution
from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import where
from pipeline.learners.ace.model import Model
from pipeline.learners.ace.parts import Emphasis, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class ExactEmphasis(Emphasis):
    """On a finite MDP, solves for the present policy's emphasis at every step ("True-ACE").

    m = d c i + P^T m, with P the discounted matrix of transitions
    F = m(s) / d(s)

    d is the behaviour's distribution over states; for a log without one, the share of its rows.
    """

    name = "exact"
    action_kinds = DISCRETE
    needs_model = True

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.model: Model
        source, count = block.new_source(), len(self.model.observations)
        if reason := source.why_no_states():
            raise UserError(
                f"emphasis exact needs the behaviour's distribution, but {reason}; use trace"
            )
        self.m = block.rows(count)
        self.d, self.d_first = Rows(count, block.trajectories), Rows(count, block.trajectories)
        if block.experience:  # planning has none
            for lane, run in enumerate(block.runs):
                found = state_distribution(source, functools.partial(block.experience, run))
                self.d.array[:, lane], self.d_first.array[:, lane] = np.maximum(found, 0)

    def update(self, step: Step) -> Lanes:
        model, m = self.model, self.m
        c = where(model.normalize, 1.0 - model.gamma, 1.0)
        for s in range(len(m)):
            seen, d_first = model.observations[s], self.d_first[s]
            later = (self.d[s] - d_first) * c * model.interest.at(seen, False)
            m[s] = d_first * model.interest.at(seen, True) + later
        model.system.solve(m, True)
        return m[model.state()] / self.d[model.state()]
