"""The behaviour of the High Variance Rooms task (Ghiassian and Sutton, 2021)."""

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.rooms import MOVES, SIDE, require_rooms
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows

RIGHT, LEFT = 2, 3
FAVOURED = {(1, 1): LEFT, (1, 8): LEFT, (8, 1): RIGHT, (8, 8): RIGHT}


class HighVariance(Behaviour):
    """For rooms: uniform, but for one cell in each room, where one move has probability 0.97.

    That is left at (1, 1) and (1, 8), and right at (8, 1) and (8, 8).
    """

    name = "high_variance"

    def setup(self, environment: Environment) -> None:
        require_rooms(environment, self.name)
        self.pi = np.full((SIDE, SIDE, len(MOVES)), 1 / len(MOVES))
        for cell, action in FAVOURED.items():
            self.pi[cell] = np.where(np.arange(len(MOVES)) == action, 0.97, 0.01)

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        for action in range(len(MOVES)):
            probabilities[action] = self.pi[int(observation[0]), int(observation[1]), action]
