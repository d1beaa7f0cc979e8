"""The excursions objective."""

import functools

import numpy as np

from pipeline.errors import UserError
from pipeline.objectives.base import Trial
from pipeline.objectives.rollouts import Rollouts


class Excursions(Rollouts):
    """The return of test episodes that start from states which the behaviour policy visits."""

    name = "excursions"

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if reason := trial.source.why_no_states():
            raise UserError(f"excursions start from the behaviour's states, but {reason}")

    @functools.cached_property
    def states(self) -> np.ndarray:
        return self.trial.source.states(self.episodes, self.stream("starts"), self.trial.experience)

    def starts(self, weights: np.ndarray, step: int) -> np.ndarray:
        return self.states
