"""A vector environment for online learning: an episode in each lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.walk import Result, Walk
from pipeline.kernels import per_lane
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.generators import Generators
from pipeline.kernels.lanes import Lanes, Mask, Rows

DRAWN_AHEAD = 64
"""Steps whose random numbers are drawn at a time."""


class _Branching(Struct):
    """An environment that takes one lane at a time."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        return self.environment.step(state, action, noise)

    def truncates(self, state: State) -> Mask:
        return self.environment.truncates(state)

    def observe(self, state: State) -> Sequence[Lanes]:
        return self.environment.observe(state)


class VectorWalk(Walk):
    """Lane k plays run `runs[k]`. `before[0]` and `after[0]` are its two observations.

    Every cell of a run meets the same draws: those of a step go by the step's number, and a start
    by the episode's.
    """

    def __init__(self, environment: Environment, seed: int, runs: list[int], width: int) -> None:
        super().__init__(environment, stream(seed, runs[0], "online"), width)
        if width > 1 and not environment.branch_free:
            self.dynamics = per_lane.shared(_Branching(environment), len(runs), width)
        self.before, self.after = (
            _as_one(side) for side in (self.observation, self.next_observation)
        )
        self.runs, self.alone = np.array(runs), Constant(width == 1)
        self.starts = Generators([stream(seed, run, "online starts") for run in runs])
        self.steps = Generators([stream(seed, run, "online") for run in runs])
        self.uniforms = Rows(DRAWN_AHEAD, width)
        self.noise = Rows(DRAWN_AHEAD, width, environment.noise_size)

    def start_episodes(self) -> None:
        for lane in range(len(self.runs)):
            if self.elapsed[0, lane] == 0.0:
                self.state[0, lane] = self.environment.start(self.starts.of(lane))
                self.environment.enter(self.state[0, lane], self.afresh[0])
        for lane in range(len(self.runs), self.width):  # idle, but they must hold a real state
            self.state[0, lane] = self.state[0, 0]

    def uniform(self, t: int) -> Lanes:
        """The draw that picks step t's action. Ask for each step once, in order, before taking it."""
        if t % DRAWN_AHEAD == 0:
            for lane in range(len(self.runs)):
                same, rng = lane and self.runs[lane] == self.runs[lane - 1], self.steps.of(lane)
                for row in range(DRAWN_AHEAD):
                    self.uniforms[row, lane] = (
                        self.uniforms[row, lane - 1] if same else rng.random()
                    )
                    self.noise[row, lane] = (
                        self.noise[row, lane - 1] if same else self.environment.noise(rng)
                    )
        return self.uniforms[t % DRAWN_AHEAD]

    def take(self, t: int, action: int) -> Result:
        return self.step_with(action, self.noise[t % DRAWN_AHEAD])


def _as_one(observation: Any) -> Any:
    """A view whose entry 0 is the whole observation: an array, or a tuple of lanes."""
    if isinstance(observation, Rows):
        return observation.at(observation.array[:, None])
    return observation[None]
