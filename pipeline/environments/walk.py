"""An environment in motion: the one place where episodes start, end and are cut off."""

import functools

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.kernels.bounds import check_index
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows

REWARD = -1

Result = tuple[float, bool, bool]
"""The reward, terminated and truncated."""


class Walk(Struct):
    """Call `look`, then `step`, and so on. A new episode starts when the last one has ended.

    Each walk begins in a fresh environment, so none depends on those before it.
    """

    def __init__(self, environment: Environment, rng: np.random.Generator) -> None:
        environment.renew()
        self.environment, self.rng = environment, rng
        self.state = Rows(1, 1, environment.state_size)
        self.observation = np.zeros(environment.space.dimensions)
        self.next_observation = np.zeros(environment.space.dimensions)
        self.elapsed = np.zeros(1, np.int64)
        self.afresh = np.ones(1, bool)
        self.refuse = Callback(functools.partial(_refuse, environment.name))
        # One-hot features would clip a stray state, and so hide it.
        self.checks_space = Constant(is_users(type(environment)) and environment.space.discrete)
        self.bounds = np.array([environment.space.low, environment.space.high], float)

    def look(self) -> bool:
        """Set `observation`, and return whether it is the first of its episode."""
        first = self.elapsed[0] == 0
        if first:
            self.state[0] = self.environment.start(self.rng)
            self.environment.enter(self.state[0], self.afresh[0])
            self.afresh[0] = False
            self.observe()
            self.check_space()
        for d in range(len(self.observation)):
            self.observation[d] = self.next_observation[d]
        return first

    def step(self, action: int) -> Result:
        """Set `next_observation` and take the step."""
        return self.step_with(action, self.environment.noise(self.rng))

    def step_with(self, action: int, noise: tuple[float, ...]) -> Result:
        state, reward, terminated = self.environment.step(self.state[0], action, noise)
        self.state[0] = state
        self.observe()
        if not np.isfinite(reward):
            self.refuse.call(REWARD)
        if not terminated:
            self.check_space()
        self.elapsed[0] += 1
        truncated = self.elapsed[0] >= self.environment.horizon or self.environment.truncates(state)
        if terminated or truncated:
            self.elapsed[0] = 0
        return float(reward), bool(terminated), truncated

    def check_space(self) -> None:
        for d in range(len(self.next_observation) if self.checks_space else 0):
            low, high = self.bounds[0, d], self.bounds[1, d]
            check_index(
                int(np.floor(self.next_observation[d] - low)), int(min(high - low + 1, 2**62))
            )

    def observe(self) -> None:
        seen = self.environment.observe(self.state[0])
        for d in range(len(self.next_observation)):
            self.next_observation[d] = seen[d]
            if np.isnan(self.next_observation[d]):
                self.refuse.call(d)


def _refuse(name: str, dimension: int) -> int:
    what = "a reward" if dimension == REWARD else f"an observation, in dimension {dimension},"
    raise UserError(f"environment {name} gave {what} that is not a number")
