"""The swarm as a source of experience."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.swarm import notes
from pipeline.swarm.planner import Planner, SwarmSettings, end_stretch
from pipeline.swarm.saveable import is_copied


class SwarmSource(SwarmSettings):
    """Fractal Monte Carlo plans one episode after another, until the run's steps are filled.

    `dt` is how often an action is repeated: a whole number, or {mean, deviation, low, high}.
    `endings` says whether a step that terminates wins or loses, where `auto` gets that wrong.
    """

    name = "swarm"
    action_kinds = ANY_ACTIONS
    keeps_notes = True
    has_behaviour_probability = False

    @property
    def uses_workers(self) -> bool:  # type: ignore[override]
        """Compiled searches are short, and run side by side in threads instead."""
        return not self.environment.explicit_state

    @property
    def slowness(self) -> float:  # type: ignore[override]
        """A row of a best path takes a step of every walker, and about as much again is lost.

        A deep copy takes about as long as fifteen steps.
        """
        moves = 2.0 if self.mode == "branches" else 2.0 * self.walkers
        return moves * (1 + 15 * is_copied(self.environment) / self.repeats.mean)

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
