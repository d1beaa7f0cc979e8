"""The follow-on trace as the current policy would have made it."""

import numpy as np

from pipeline.experience.transitions import put_action
from pipeline.features.base import Features
from pipeline.kernels.bounds import check_index
from pipeline.kernels.lanes import Lanes
from pipeline.learners.ace.emphasis.trace import Followon
from pipeline.learners.ace.parts import Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy

LONGEST_EPISODE = 2**22
"""Getting this far into one episode would take 10^13 evaluations of the policy."""


class Ideal(Followon):
    """The trace again from the episode's start, with every rho from the current actor.

    Its cost is quadratic in the length of an episode.
    """

    name = "ideal"
    slowness = 200.0

    def setup(self, block: Block, features: Features, policy: LinearPolicy) -> None:
        self.policy = policy.twin()
        # Room for the longest possible episode; only the pages that are written take memory.
        room = min(block.steps, LONGEST_EPISODE)
        self.observations = np.zeros((room, block.dimensions))
        dimensions = policy.distribution.fields
        self.actions = np.zeros((room, dimensions)) if dimensions else np.zeros(room, np.int64)
        self.probabilities = np.zeros(room)
        self.interests = block.rows(room)
        self.length = np.zeros(1, np.int64)

    def update(self, step: Step) -> Lanes:
        if step.first:
            self.length[0] = 0
        now = self.length[0]
        check_index(now, len(self.actions))
        self.interests[now] = step.weighted_interest
        followon = self.interests[0]
        for t in range(now):
            self.policy.at(self.observations[t])
            rho = self.policy.probability(self.actions[t]) / self.probabilities[t]
            # g is the same on all steps of an episode but the first.
            followon = self.interests[t + 1] + self.faded(step, rho * followon)

        for d in range(len(step.observation)):
            self.observations[now, d] = step.observation[d]
        put_action(self.actions, now, step.action)
        self.probabilities[now] = step.behaviour_probability
        self.length[0] += 1
        return followon
