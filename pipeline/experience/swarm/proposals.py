"""The random actions that walkers try, made from a uniform draw for each dimension."""

import math
from typing import Any

import numpy as np

from pipeline.environments.base import Environment, State
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows, as_tuple
from pipeline.spaces import Space, is_bound


class Proposal(Struct):
    """Uniform over the discrete actions that the environment allows."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def allows(self, state: State, action: Any) -> bool:
        return self.environment.allows(state, action)

    def count(self, state: State) -> int:
        """How many actions are allowed."""
        count = 0
        for action in range(self.environment.actions):
            count += self.environment.allows(state, action)
        return count

    def pick(self, state: State, draws: np.ndarray) -> Any:
        action, left = -1, int(draws[0] * self.count(state))
        while left >= 0:
            action += 1
            left -= self.environment.allows(state, action)
        return action

    def recall(self, actions: np.ndarray, index: int) -> Any:
        """A stored action, in the form that `pick` gives."""
        return actions[index]


class BoxProposal(Proposal):
    """Uniform between two bounds, exponential from a single one, and logistic about 0 with none."""

    def __init__(self, box: Space) -> None:
        self.low, self.high = np.array([box.low, box.high], float)
        self.below, self.above = is_bound(self.low), is_bound(self.high)
        self.parts = Rows(box.dimensions, 1)
        self.action = as_tuple(self.parts)

    def allows(self, state: State, action: Any) -> bool:
        return True

    def count(self, state: State) -> int:
        return 1

    def pick(self, state: State, draws: np.ndarray) -> Any:
        for d in range(len(draws)):
            low, high, tail = self.low[d], self.high[d], -math.log1p(-draws[d])
            if self.below[d]:
                self.parts[d] = low + (draws[d] * (high - low) if self.above[d] else tail)
            else:
                self.parts[d] = high - tail if self.above[d] else tail + math.log(draws[d] + 1e-18)
        return self.action[0]

    def recall(self, actions: np.ndarray, index: int) -> Any:
        for d in range(actions.shape[1]):
            self.parts[d] = actions[index, d]
        return self.action[0]


def proposal_for(environment: Environment) -> Proposal:
    return BoxProposal(box) if (box := environment.action_box) else Proposal(environment)
