"""Behaviours that list their probabilities state by state."""

import numpy as np

from pipeline.component import Unit
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.behaviours.fixed import distribution
from pipeline.features.base import Observation
from pipeline.features.one_hot import OneHot
from pipeline.features.table import check_rows
from pipeline.kernels.lanes import Rows


class Table(Behaviour):
    """A row of probabilities for each discrete state, in the order of one_hot's features."""

    name = "table"

    rows: list[list[Unit]]

    def setup(self, environment: Environment) -> None:
        if not environment.space.discrete:
            raise UserError(
                f"a table needs discrete observations, and those of {environment.name} are real "
                "numbers; give one list of probabilities, or write a behaviour in a plugin"
            )
        check_rows(self.rows, environment.space)
        self.states = OneHot()
        self.states.setup(environment.space)
        self.probabilities = np.array(
            [distribution(row, environment, f" for state {n}") for n, row in enumerate(self.rows)]
        )

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        state = int(self.states.cell(observation))  # type: ignore[arg-type]
        for action in range(len(probabilities)):
            probabilities[action] = self.probabilities[state, action]
