"""What a behaviour provides."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.component import Component
from pipeline.environments.base import Environment
from pipeline.features.base import Observation
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows


class Behaviour(Component):
    package = "pipeline.experience.behaviours"

    @classmethod
    def expand(cls, written: Any) -> Any:
        if isinstance(written, list):
            return {"name": "fixed", "probabilities": written}
        return super().expand(written)

    def setup(self, environment: Environment) -> None:
        """Check the parameters against the environment (raise UserError)."""

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        """Write every action's probability. This runs compiled."""
        raise NotImplementedError

    def table(self, observations: np.ndarray, actions: int) -> np.ndarray:
        """Probabilities (observations, actions)."""
        out = np.zeros((len(observations), actions))
        _tabulate(self, np.array(observations, np.float64, order="C"), Rows(actions, 1), out)
        return out

    def of(self, observations: np.ndarray, taken: np.ndarray, actions: int) -> np.ndarray:
        """The probability of the action taken at each observation."""
        return of_taken(lambda some: self.table(some, actions), observations, taken, actions)


def of_taken(
    table: Callable[[np.ndarray], np.ndarray],
    observations: np.ndarray,
    taken: np.ndarray,
    actions: int,
) -> np.ndarray:
    """table(observations)[row, taken[row]], without ever holding all of the table."""
    out, size = np.zeros(len(taken)), 2**20 // actions + 1
    for first in range(0, len(taken), size):
        rows = slice(first, first + size)
        out[rows] = np.take_along_axis(table(observations[rows]), taken[rows, None], axis=1)[:, 0]
    return out


@kernel
def _tabulate(
    policy: Behaviour, observations: np.ndarray, probabilities: Rows, out: np.ndarray
) -> None:
    for row in range(len(out)):
        policy.fill(observations[row], probabilities)
        for action in range(out.shape[1]):
            out[row, action] = probabilities[action]
