"""Behaviours that ignore the state."""

import math

import numpy as np

from pipeline.component import Unit
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows


class Uniform(Behaviour):
    """Every action is equally likely."""

    name = "uniform"

    def setup(self, environment: Environment) -> None:
        self.distribution = np.full(environment.actions, 1 / environment.actions)

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        for action in range(len(self.distribution)):
            probabilities[action] = self.distribution[action]


class Fixed(Uniform):
    """One probability for each action. A bare list stands for this."""

    name = "fixed"

    probabilities: list[Unit]

    def setup(self, environment: Environment) -> None:
        self.distribution = distribution(self.probabilities, environment)


def distribution(given: list[float], environment: Environment, place: str = "") -> np.ndarray:
    """Written probabilities of the environment's actions, checked and rid of their rounding."""
    if len(given) != environment.actions:
        raise UserError(
            f"the policy {given}{place} has {len(given)} probabilities, but {environment.name} has "
            f"{environment.actions} actions; give one for each"
        )
    if abs((total := math.fsum(given)) - 1) > 1e-5:
        raise UserError(
            f"the probabilities {given}{place} add up to {total:g}; they must add up to 1"
        )
    return np.array(given) / total
