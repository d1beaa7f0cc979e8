"""A vector environment for online learning: an episode in each lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.walk import Result, Walk
from pipeline.kernels import per_lane
from pipeline.kernels.compiled import Constant, Struct, compiled
from pipeline.kernels.generators import Generators
from pipeline.kernels.lanes import Lanes, Mask, Rows, as_tuple
from pipeline.kernels.maths import any_lane, whole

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

    def __init__(
        self, environment: Environment, seed: int, runs: list[int], width: int, distribution: Any
    ) -> None:
        """`distribution` is that of the policies that act."""
        super().__init__(environment, stream(seed, runs[0], "online"), width)
        if width > 1 and not environment.branch_free:
            self.dynamics = per_lane.shared(_Branching(environment), len(runs), width)
        self.before, self.after = (
            _as_one(side) for side in (self.observation, self.next_observation)
        )
        self.runs, self.alone = np.array(runs), Constant(width == 1)
        self.starts = Generators([stream(seed, run, "online starts") for run in runs])
        drawing = {run: stream(seed, run, "online") for run in set(runs)}  # a run's lanes adjoin
        self.steps = Generators([drawing[run] for run in runs])
        self.distribution = distribution
        self.uniforms = Rows(DRAWN_AHEAD, width, distribution.fields)
        self.noise = Rows(DRAWN_AHEAD, width, environment.noise_size)

    def start_episodes(self) -> None:
        for lane in range(len(self.runs)):
            if self.elapsed[0, lane] == 0.0:
                self.state[0, lane] = self.environment.start(self.starts.of(lane))
                self.environment.enter(self.state[0, lane], self.afresh[0])
        for lane in range(len(self.runs), self.width):  # idle, but they must hold a real state
            self.state[0, lane] = self.state[0, 0]

    def uniform(self, t: int) -> Any:
        """The draw that picks step t's action. Ask for each step once, in order, before taking it."""
        if t % DRAWN_AHEAD == 0:
            for lane in range(len(self.runs)):
                same, rng = lane and self.runs[lane] == self.runs[lane - 1], self.steps.of(lane)
                for row in range(DRAWN_AHEAD):
                    self.uniforms[row, lane] = (
                        self.uniforms[row, lane - 1] if same else self.distribution.noise(rng)
                    )
                    self.noise[row, lane] = (
                        self.noise[row, lane - 1] if same else self.environment.noise(rng)
                    )
        return self.uniforms[t % DRAWN_AHEAD]

    def choose(self, pi: Rows, uniform: Any) -> tuple[Lanes, Lanes]:
        """The number of an action, and its probability."""
        action = self.distribution.sample(pi, uniform)
        if self.alone:
            return _by_branching(action), pi[action]
        return action, pi[action]

    def action(self, number: Lanes) -> Any:
        """The chosen action, as environments and learners take it."""
        return whole(number)

    def take(self, t: int, action: Any) -> Result:
        return self.step_with(action, self.noise[t % DRAWN_AHEAD])


class BoxWalk(VectorWalk):
    """Continuous actions have no numbers, so `action` is always the one chosen last."""

    def choose(self, pi: Rows, uniform: Any) -> tuple[Lanes, Lanes]:
        return 0.0, self.distribution.probability(pi, self.distribution.sample(pi, uniform))

    def action(self, number: Lanes) -> Any:
        return self.distribution.latest[0]


@compiled
def _by_branching(action: Lanes) -> Lanes:
    """The same action. The processor guesses branches, and so starts the step before it is known."""
    counted = 0.0
    while any_lane(counted < action):
        counted += 1.0
    return counted


def _as_one(observation: Any) -> Any:
    """A view whose entry 0 is the whole observation: an array, or a tuple of lanes."""
    return as_tuple(observation) if isinstance(observation, Rows) else observation[None]
