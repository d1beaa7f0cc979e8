"""An environment in motion: the one place where episodes start, end and are cut off."""

import functools
from typing import Any

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.kernels.bounds import check_index
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Mask, Rows
from pipeline.kernels.maths import any_lane, floor, watch, where

REWARD = -1

Result = tuple[float, bool, bool]
"""The reward, terminated and truncated."""


class Walk(Struct):
    """Call `look`, then `step`, and so on. A new episode starts when the last one has ended.

    Each walk begins in a fresh environment, so none depends on those before it.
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
        self.checks_space = Constant(is_users(type(environment)) and environment.space.discrete)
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
