"""A good behaviour for mountain car."""

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows


class EnergyPumping(Behaviour):
    """Push the way that the car is moving, nine times in ten."""

    name = "energy_pumping"

    def setup(self, environment: Environment) -> None:
        if (environment.actions, environment.space.dimensions) != (3, 2):
            raise UserError(
                f"energy_pumping drives a mountain car, not {environment.name}; "
                "use uniform, or a list of probabilities"
            )

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        for action in range(3):
            probabilities[action] = 0.05
        probabilities[0 if observation[1] < 0 else 2] = 0.9
