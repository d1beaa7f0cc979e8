"""One step of experience as a rule sees it, and a replay buffer of such steps."""

from typing import NamedTuple

import numpy as np

from pipeline.core import limits
from pipeline.features.base import Observation
from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.draws import Draws
from pipeline.kernels.lanes import Rows, prefetch
from pipeline.policies.distributions import Distribution

PROBABILITY, REWARD, TERMINATED, FIRST, NEXT_ACTION, OBSERVATIONS = range(6)
"""The columns of a buffer's table."""


class Transition(NamedTuple):
    """One step of experience. Where each lane has a trajectory of its own, every field is lanes."""

    observation: Observation
    action: int
    """Or, if continuous, a tuple of floats."""
    behaviour_probability: float
    reward: float
    next_observation: Observation
    terminated: bool
    first: bool
    """Whether this is the first step of an episode."""
    next_action: int
    """For a learner that looks ahead; -1 where the episode or the experience ends here."""


class Buffer(Struct):
    """The last `capacity` transitions. Make one with `block.buffer(capacity)`."""

    def __init__(
        self, capacity: int, dimensions: int, actions: Distribution, random: Draws
    ) -> None:
        limits.check("bytes in a replay buffer", 8 * capacity * (OBSERVATIONS + 2 * dimensions))
        self.dimensions, self.distribution, self.random = Constant(dimensions), actions, random
        # A transition lies in one row, so that drawing it waits on memory only once.
        self.table = np.zeros((capacity, OBSERVATIONS + 2 * dimensions))
        self.actions, self.count = Rows(capacity, 1, actions.fields), np.zeros(1, np.int64)
        self.flat_actions = self.actions.array.ravel()

    def added(self) -> int:
        """How many transitions it has been given."""
        return self.count[0]

    def held(self) -> int:
        """How many of those it still has."""
        return min(self.count[0], len(self.table))

    def add(self, transition: Transition) -> None:
        """Keep a transition, in the place of the oldest if it is full."""
        check_index(self.dimensions - 1, len(transition.observation))
        check_index(self.dimensions - 1, len(transition.next_observation))
        place = self.count[0] % len(self.table)
        row, self.actions[place] = self.table[place], transition.action
        row[PROBABILITY], row[REWARD] = transition.behaviour_probability, transition.reward
        row[TERMINATED], row[FIRST] = transition.terminated, transition.first
        row[NEXT_ACTION] = transition.next_action
        for d in range(self.dimensions):
            row[OBSERVATIONS + d] = transition.observation[d]
            row[OBSERVATIONS + self.dimensions + d] = transition.next_observation[d]
        self.count[0] += 1

    def draw(self) -> int:
        """The place of one of the transitions that it holds, at random."""
        place, length = self.random.integer(self.held()), OBSERVATIONS + 2 * self.dimensions
        for column in range(0, min(length, 32) + 7, 8):  # so that a batch's reads overlap
            prefetch(self.table, place * length + min(column, length - 1))
        prefetch(self.flat_actions, place)
        return place

    def get(self, place: int) -> Transition:
        """The transition in a place, from 0 to `held() - 1`. The nth one added is in n % capacity."""
        check_index(place, self.held())
        row, middle = self.table[np.uint64(place)], OBSERVATIONS + self.dimensions
        return Transition(
            row[OBSERVATIONS:middle], self.distribution.action(self.actions[place]),
            row[PROBABILITY], row[REWARD], row[middle:], row[TERMINATED] != 0, row[FIRST] != 0,
            int(row[NEXT_ACTION]),
        )  # fmt: skip
