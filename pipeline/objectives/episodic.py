"""The episodic objective."""

import numpy as np

from pipeline.environments.base import Environment
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.objectives.rollouts import Rollouts


class Episodic(Rollouts):
    """The return (the sum of rewards) of test episodes that start as the environment's own do."""

    name = "episodic"

    def starts(self, weights: np.ndarray, step: int) -> np.ndarray:
        return self.kept(step, self.episodes, self._starts, step).copy()

    def _starts(self, step: int) -> np.ndarray:
        states = Rows(self.episodes, 1, self.trial.environment.state_size)
        _draw_starts(self.trial.environment, self.stream("starts", step), states, self.episodes)
        return states.array[..., 0].T


@kernel
def _draw_starts(environment: Environment, rng: np.random.Generator, out: Rows, count: int) -> None:
    for episode in range(count):
        out[episode] = environment.start(rng)
