"""The swarm as a source of experience."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Any, cast

import numpy as np
from annotated_types import Ge, Le

from pipeline.component import Count, NonNegative
from pipeline.environments.base import Environment
from pipeline.environments.saveable import why_not_saveable
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.swarm import notes
from pipeline.experience.swarm.distances.base import Distance
from pipeline.experience.swarm.planner import Mode, Planner, end_stretch
from pipeline.experience.swarm.repeats import Repeats

MOST_OBSERVED = 10_000_000
"""Walkers x dimensions of an observation."""


class SwarmSource(Source):
    """Fractal Monte Carlo plans one episode after another, until the run's steps are filled.

    `dt` is how often an action is repeated: a whole number, or {mean, deviation, low, high}.
    """

    name = "swarm"
    keeps_notes = True
    has_behaviour_probability = False

    walkers: Annotated[int, Ge(2), Le(100_000)] = 50
    max_epochs: Annotated[Count, Le(1_000_000)] = 10_000
    reward_limit: float | None = None
    reward_scale: Annotated[NonNegative, Le(100)] = 1.0
    distance_scale: Annotated[NonNegative, Le(100)] = 1.0
    dt: Any = 1
    mode: Mode = "best_state"
    distance: Distance = cast(Any, "euclidean")

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        if reason := why_not_saveable(environment):
            raise UserError(f"the swarm must save and restore states, but {reason}")
        if self.walkers * environment.space.dimensions > MOST_OBSERVED:
            raise UserError(
                f"{self.walkers:,} walkers x observations of {environment.space.dimensions:,} "
                f"numbers is past the limit of {MOST_OBSERVED:,}; use fewer walkers, or smaller "
                "observations (on Atari, obs_type: ram)"
            )
        self.repeats = Repeats(self.dt)
        self.distance.setup(environment)

    @property
    def uses_workers(self) -> bool:  # type: ignore[override]
        """Compiled searches are short, and run side by side in threads instead."""
        return not self.environment.explicit_state

    @property
    def slowness(self) -> float:  # type: ignore[override]
        """A row of a best path takes a step of every walker, and about as much again is lost."""
        return 2.0 if self.mode == "branches" else 2.0 * self.walkers

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        self._outcomes: list[tuple[Any, ...]] = []
        with contextlib.closing(Planner(self)) as planner:
            while steps > 0:
                planner.begin(seed, run, len(self._outcomes), steps)
                planner.advance()
                if not self._outcomes:
                    self._first = notes.details(planner)
                before = steps
                for rows in planner.read(self.mode, planner.search.rng):
                    yield end_stretch(rows[:steps])
                    steps = max(steps - len(rows), 0)
                    if not steps:
                        break
                self._outcomes.append(notes.outcome(planner, before - steps))

    def notes(self) -> np.ndarray:
        return notes.record(self._outcomes, self._first)
