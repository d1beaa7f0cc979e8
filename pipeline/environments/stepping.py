"""Steps an environment, and starts a new episode whenever one ends or is cut off.

A `Stepper` plays one stream of episodes, and a `VectorStepper` one in each lane. Behaviours, online
learners, the swarm and `playing` all step through these.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.base import Environment, Outcome, State
from pipeline.errors import UserError
from pipeline.kernels import per_lane
from pipeline.kernels.bounds import check_index
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.generators import Generators
from pipeline.kernels.lanes import Lanes, Mask, Rows, as_tuple
from pipeline.kernels.maths import any_lane, floor, watch, where, whole

REWARD = -1
DRAWN_AHEAD = 64
"""Steps whose random numbers are drawn at a time."""

Result = tuple[float, bool, bool]
"""The reward, terminated and truncated."""


class Stepper(Struct):
    """Call `look`, then `step`, and so on. A new episode starts when the last one has ended.

    Each stepper begins in a fresh environment, so none depends on those before it.
    """

    def __init__(self, environment: Environment, rng: np.random.Generator, width: int = 1) -> None:
        environment.renew()
        self.environment, self.rng, self.width = environment, rng, width
        self.dynamics: Any = environment
        self.state, self.elapsed = Rows(1, width, environment.state_size), Rows(1, width)
        dimensions = environment.space.dimensions
        sides: Any = [
            np.zeros(dimensions) if width == 1 else Rows(dimensions, width) for _ in range(2)
        ]
        self.observation, self.next_observation = sides
        self.dimensions = Constant(dimensions) if dimensions <= 12 else dimensions
        self.afresh = np.ones(1, bool)
        self.refuse = Callback(functools.partial(_refuse, environment.name))
        # One-hot features would clip a stray state, and so hide it.
        self.checks_space = Constant(environment.needs_checks and environment.space.discrete)
        self.bounds = np.array([environment.space.low, environment.space.high], float)
        self.stray = Rows(1, width)

    def look(self) -> Mask:
        """Set `observation`, and return whether it is the first of its episode."""
        first = self.elapsed[0] == 0.0
        if any_lane(first):
            self.start_episodes()
            self.afresh[0] = False
            self.observe(False)
        for d in range(self.dimensions):
            self.observation[d] = self.next_observation[d]
        return first

    def start_episodes(self) -> None:
        self.state[0] = self.environment.start(self.rng)
        self.environment.enter(self.state[0], self.afresh[0])

    def step(self, action: Any) -> Result:
        """Set `next_observation` and take the step."""
        return self.step_with(action, self.environment.noise(self.rng))

    def step_with(self, action: Any, noise: tuple[float, ...]) -> Result:
        state, reward, terminated = self.dynamics.step(self.state[0], action, noise)
        self.state[0], terminated = state, terminated != 0
        self.observe(terminated)
        if any_lane(watch(0.0, reward) != 0.0):
            self.refuse.call(REWARD)
        elapsed = self.elapsed[0] + 1.0
        truncated = (elapsed >= self.environment.horizon) | (self.dynamics.truncates(state) != 0)
        self.elapsed[0] = where(terminated | truncated, 0.0, elapsed)
        return reward + 0.0, terminated, truncated

    def observe(self, terminated: Mask) -> None:
        seen = self.dynamics.observe(self.state[0])
        for d in range(self.dimensions):
            self.next_observation[d] = seen[d]
            if any_lane(self.next_observation[d] != self.next_observation[d]):
                self.refuse.call(d)
            if self.checks_space:
                low, high = self.bounds[0, d], self.bounds[1, d]
                self.stray[0] = where(terminated, 0.0, floor(self.next_observation[d] - low))
                for lane in range(self.width):
                    check_index(int(self.stray[0, lane]), int(min(high - low + 1, 2**62)))


def _refuse(name: str, dimension: int) -> int:
    what = "a reward" if dimension == REWARD else f"an observation, in dimension {dimension},"
    raise UserError(f"environment {name} gave {what} that is not a number")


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


class VectorStepper(Stepper):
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
        action = self.distribution.sample(pi, uniform, self.alone)
        return 1.0 * action, pi[action]

    def action(self, number: Lanes) -> Any:
        """The chosen action, as environments and learners take it."""
        return whole(number)

    def take(self, t: int, action: Any) -> Result:
        return self.step_with(action, self.noise[t % DRAWN_AHEAD])


class BoxStepper(VectorStepper):
    """Continuous actions have no numbers, so `action` is always the one chosen last."""

    def choose(self, pi: Rows, uniform: Any) -> tuple[Lanes, Lanes]:
        return 0.0, self.distribution.probability(pi, self.distribution.sample(pi, uniform))

    def action(self, number: Lanes) -> Any:
        return self.distribution.latest[0]


def _as_one(observation: Any) -> Any:
    """A view whose entry 0 is the whole observation: an array, or a tuple of lanes."""
    return as_tuple(observation) if isinstance(observation, Rows) else observation[None]
