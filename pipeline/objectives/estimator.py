"""Objectives that estimate the episodic return from held-out transitions, without acting."""

import functools
from typing import Any, ClassVar

import numpy as np

from pipeline.component import Count
from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.base import Source
from pipeline.experience.transitions import joined, transition_dtype
from pipeline.objectives.base import Scores, Trial
from pipeline.objectives.rollouts import ReturnObjective
from pipeline.policies.linear import LinearFamily

GENERATED_STEPS = 100_000
HELD_BYTES = 2**26


class Estimator(ReturnObjective):
    """`test_steps` defaults to 100,000 generated transitions, or all of a test log that fit.

    `unmarked_breaks` counts rows that neither lead to the next nor end an episode. `test_run` is
    the first run that has the same held-out transitions.
    """

    diagnostics: ClassVar[tuple[str, ...]] = ("unmarked_breaks", "test_run")
    needs_behaviour_probability: ClassVar[bool] = False

    test_steps: Count | None = None

    def identity(self, source: Source, run: int) -> Any:
        return source.held_out_identity(run)

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if reason := trial.source.why_no_held_out(self.needs_behaviour_probability):
            raise UserError(f"{self.name} needs held-out transitions, but {reason}")
        most = HELD_BYTES // transition_dtype(trial.environment.space.dimensions).itemsize
        if (self.test_steps or 0) > most:
            raise UserError(
                f"test_steps is {self.test_steps:,}; the limit for observations of this size is "
                f"{most:,}"
            )
        self.steps = self.test_steps or (
            most if trial.source.recorded else min(most, GENERATED_STEPS)
        )

    def probability_seconds(self) -> float:
        """The rough cost of one policy at one observation."""
        family = self.trial.family
        if isinstance(family, LinearFamily):
            return 10e-9 + 2e-9 * (family.features.active + 3) * family.actions
        return 1e-6 + 1e-10 * float(np.prod(family.shape))

    @functools.cached_property
    def rows(self) -> np.ndarray:
        trial = self.trial
        return joined(trial.source.held_out(trial.seed, trial.run, self.steps))

    @functools.cached_property
    def firsts(self) -> np.ndarray:
        return continuity.firsts(self.rows)

    @functools.cached_property
    def breaks(self) -> int:
        return len(continuity.unmarked_breaks(self.rows))

    def estimate(self, weights: np.ndarray) -> list[dict[str, float]]:
        """For each policy, its "return" and the subclass's diagnostics."""
        raise NotImplementedError

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        shared = {"unmarked_breaks": self.breaks}
        shared["test_run"] = self.trial.source.held_out_run(self.trial.run)
        found = [estimate | shared for estimate in self.estimate(weights)]
        columns = {name: np.array([row[name] for row in found], np.float64) for name in found[0]}
        return Scores(columns.pop("return")[:, None], columns)
