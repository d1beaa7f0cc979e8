"""Behaviours that ignore the state."""

import math

import numpy as np

from pipeline.component import ANY_ACTIONS, Unit
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import BoxUniform, Distribution
from pipeline.spaces import is_bound


class Unconditional(Behaviour):
    """`setup` gives `pi`, the numbers that it writes in every state."""

    def setup(self, environment: Environment) -> None:
        self.pi: np.ndarray

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        for entry in range(len(self.pi)):
            probabilities[entry] = self.pi[entry]


class Uniform(Unconditional):
    """Every action is equally likely. Continuous ones are drawn within their bounds."""

    name = "uniform"
    action_kinds = ANY_ACTIONS

    @staticmethod
    def fits(environment: Environment) -> bool:
        box = environment.action_box
        return not box or bool((is_bound([box.low, box.high]) & np.less(box.low, box.high)).all())

    def setup(self, environment: Environment) -> None:
        if not (box := environment.action_box):
            self.pi = np.full(environment.actions, 1 / environment.actions)
        elif self.fits(environment):
            self.pi = np.r_[box.low, np.subtract(box.high, box.low)]
        else:
            raise UserError(
                f"uniform needs actions between finite bounds, and those of {environment.title} "
                f"run from {list(box.low)} to {list(box.high)}; use {{name: gaussian, mean: 0, sd: 1}}"
            )

    def distribution_for(self, environment: Environment, width: int = 1) -> Distribution:
        if environment.continuous_actions:
            return BoxUniform(environment.actions, width)
        return super().distribution_for(environment)


class Fixed(Unconditional):
    """One probability for each action. A bare list stands for this."""

    name = "fixed"

    probabilities: list[Unit]

    def setup(self, environment: Environment) -> None:
        self.pi = distribution(self.probabilities, environment)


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
