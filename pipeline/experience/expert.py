"""Demonstrations by an environment's own expert."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.behaviour import Behaving
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.transitions import with_fields
from pipeline.kernels.lanes import Rows

PROBABILITIES = "action_probabilities"


class Expert(Source):
    """The environment's expert acts. Rows also hold its `action_probabilities`.

    An environment has an expert if it has the compiled method `expert(state, probabilities)`.
    """

    name = "expert"
    slowness = 3.0

    # An expert never tries most actions, so importance ratios could not correct for it.
    has_behaviour_probability = False
    has_action_probabilities = True

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        if not hasattr(environment, "expert"):
            having = [n for n, kind in Environment.registered().items() if hasattr(kind, "expert")]
            raise UserError(
                f"{environment.name} has no expert; choose {' or '.join(having)}, or plan with "
                "`experience: swarm`"
            )
        if not environment.restorable:
            raise UserError(f"the expert of {environment.name} needs `restore` beside `observe`")
        own_state = type(environment).restore is Environment.restore
        self.acting = Behaving(policy=(_Advice if own_state else _RestoringAdvice)())
        self.acting.setup(environment)

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        for plain in self.acting.rows(seed, run, steps):
            rows = with_fields(plain, {PROBABILITIES: self.behaviour(plain["observation"])})
            rows["behaviour_probability"] = np.nan
            yield rows

    def behaviour(self, observations: np.ndarray) -> np.ndarray:
        return self.acting.behaviour(observations)

    def why_no_states(self) -> str | None:
        return self.acting.why_no_states()

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        return self.acting.states(count, rng, logged)


class _Advice(Behaviour):
    """The expert as a behaviour, where the observation is the state."""

    def setup(self, environment: Environment) -> None:
        self.environment: Any = environment

    def fill(self, observation: Any, probabilities: Rows) -> None:
        self.environment.expert(observation, probabilities)


class _RestoringAdvice(_Advice):
    def fill(self, observation: Any, probabilities: Rows) -> None:
        self.environment.expert(self.environment.restore(observation), probabilities)


_Advice.name = Expert.name  # for messages; set here, it is not registered as a behaviour
