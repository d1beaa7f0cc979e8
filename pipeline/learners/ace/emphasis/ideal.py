"""The follow-on trace as the current policy would have made it."""

import numpy as np

from pipeline.features.base import Features
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.emphasis.trace import followon_target
from pipeline.learners.ace.parts import Emphasis, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class Ideal(Emphasis):
    """The trace again from the episode's start, with every rho from the current actor.

    Its cost is quadratic in the length of an episode.
    """

    name = "ideal"
    slowness = 200.0

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.policy = policy.twin()
        # Room for the longest possible episode; only the pages that are written take memory.
        self.observations = np.zeros((block.steps, block.dimensions))
        self.actions = np.zeros(block.steps, np.int64)
        self.probabilities = np.zeros(block.steps)
        self.opening_interest = block.rows()
        self.length = np.zeros(1, np.int64)

    def update(self, step: Step) -> Lanes:
        if step.first:
            self.length[0] = 0
            self.opening_interest[0] = step.weighted_interest
        now = self.length[0]
        followon = self.opening_interest[0]
        for t in range(now):
            self.policy.at(self.observations[t])
            rho = self.policy.pi[self.actions[t]] / self.probabilities[t]
            # g and c i are the same on all steps of an episode but the first.
            followon = followon_target(step.weighted_interest, step.g, rho * followon)

        for d in range(len(step.observation)):
            self.observations[now, d] = step.observation[d]
        self.actions[now], self.probabilities[now] = step.action, step.behaviour_probability
        self.length[0] += 1
        return followon
