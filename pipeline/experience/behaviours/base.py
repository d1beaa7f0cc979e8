"""What a behaviour provides."""

from typing import Any

from pipeline.component import Component
from pipeline.environments.base import Environment
from pipeline.features.base import Observation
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
