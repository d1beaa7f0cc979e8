"""What a source of experience provides."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, ClassVar

import numpy as np

from pipeline.component import Component
from pipeline.environments.base import Environment
from pipeline.experience.behaviours.base import Behaviour


class Source(Component):
    package = "pipeline.experience"

    has_behaviour_probability: ClassVar[bool] = True

    @classmethod
    def expand(cls, written: Any) -> Any:
        """`uniform` stands for `{name: behaviour, policy: uniform}`."""
        if isinstance(written, list) or str(written).lower() in Behaviour.registered():
            return {"name": "behaviour", "policy": written}
        return super().expand(written)

    def setup(self, environment: Environment) -> None:
        """Check the parameters against the environment (raise UserError)."""
        self.environment = environment

    def lengths(self, memo: MutableMapping[str, Any]) -> list[int] | None:
        """For recorded experience: check it, and count each run's rows. `memo` saves repeats."""
        return None

    def identity(self, spec: dict[str, Any], seed: int, run: int) -> Any:
        """All that a run's rows depend on, beside the environment, the steps and the code."""
        return [spec, seed]

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        """The run's transitions, a bounded number at a time."""
        raise NotImplementedError

    def why_no_states(self) -> str | None:
        """Why `states` cannot be had, if so."""
        return f"experience {self.name} has no behaviour, and no log to draw states from"

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """States (count, state size) from the behaviour's own distribution."""
        raise NotImplementedError
