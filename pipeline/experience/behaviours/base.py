"""What a behaviour provides."""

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


@kernel
def _tabulate(policy: Behaviour, observations: np.ndarray, chances: Rows, out: np.ndarray) -> None:
    for row in range(len(out)):
        policy.fill(observations[row], chances)
        for action in range(out.shape[1]):
            out[row, action] = chances[action]
