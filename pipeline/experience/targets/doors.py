"""The eight predictions of the Rooms task (Ghiassian and Sutton, 2021)."""

import itertools
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.rooms import MOVES, ROOMS, SIDE, require_rooms
from pipeline.experience.target import Target
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows

GAMMA = 0.9


class Doors(Target):
    """For each of the four rooms and each of its two doors, 0.9^(n - 1) at n moves from that door.

    A prediction's region is the room and its other door. There the interest is 1, and the policy is
    uniform over the moves that shorten the way. The cumulant is 1 on reaching the door. The discount
    is 0.9 if the next cell is in the region, and otherwise 0.
    """

    name = "doors"
    count = 8

    def setup(self, environment: Environment) -> None:
        require_rooms(environment, self.name)
        self.doors = np.array([door for room in ROOMS for door in room.doors], np.float64)
        self.regions = np.zeros((self.count, SIDE, SIDE))
        self.policies = np.full((self.count, SIDE, SIDE, len(MOVES)), 1 / len(MOVES))
        for k, (room, side) in enumerate(itertools.product(ROOMS, (0, 1))):
            door, region = room.doors[side], [*room.cells, room.doors[1 - side]]
            # No wall stands inside a room, so the shortest way is as long as on an open grid.
            away = {(x, y): abs(x - door[0]) + abs(y - door[1]) for x, y in [*region, door]}
            for x, y in region:
                closer = [away.get((x + dx, y + dy), np.inf) < away[x, y] for dx, dy in MOVES]
                self.regions[k, x, y], self.policies[k, x, y] = 1.0, np.divide(closer, sum(closer))

    def fill(self, k: int, observation: Observation, probabilities: Rows) -> None:
        x, y = int(observation[0]), int(observation[1])
        for action in range(len(MOVES)):
            probabilities[action] = self.policies[k, x, y, action]

    def cumulant(
        self, k: int, observation: Observation, action: Any, reward: float,
        next_observation: Observation,
    ) -> float:  # fmt: skip
        x, y = next_observation[0], next_observation[1]
        return 1.0 if x == self.doors[k, 0] and y == self.doors[k, 1] else 0.0

    def discount(
        self, k: int, observation: Observation, action: Any, next_observation: Observation
    ) -> float:
        return GAMMA * self.interest(k, next_observation)

    def interest(self, k: int, observation: Observation) -> float:
        return self.regions[k, int(observation[0]), int(observation[1])]

    @property
    def always_discounts(self) -> bool:
        return True
