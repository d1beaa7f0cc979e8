"""Episodes of several policies, stepped side by side in SIMD lanes."""

import numpy as np

from pipeline.environments.base import Environment
from pipeline.kernels import processor
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, fma, where
from pipeline.policies.distributions import Distribution, distribution_for

WIDTH = 16
"""Policies whose episodes are stepped together."""
TERMINATED, CUT_OFF = 1.0, 2.0


class Draws(Struct):
    """The randomness of each step of each episode, shared by all policies."""

    def __init__(
        self, environment: Environment, distribution: Distribution, rng: np.random.Generator,
        episodes: int, steps: int,
    ) -> None:  # fmt: skip
        self.environment, self.rng, self.episodes, self.steps = environment, rng, episodes, steps
        self.distribution = distribution
        self.uniform = Rows(steps * episodes, 1, distribution.fields)
        self.noise = Rows(steps * episodes, 1, environment.noise_size)
        self.drawn = np.zeros(1, np.int64)

    def draw(self, t: int) -> None:
        for index in range(t * self.episodes, (t + 1) * self.episodes):
            self.uniform[index] = self.distribution.noise(self.rng)
            self.noise[index] = self.environment.noise(self.rng)

    def reach(self, t: int) -> None:
        """Draw step t on first use, so that short episodes pay for few draws."""
        if t == self.drawn[0]:
            self.draw(t)
            self.drawn[0] += 1


class Episodes(Struct):
    """Slots that each hold one episode of one policy. The first `live` slots are running."""

    def __init__(self, environment: Environment, slots: int) -> None:
        self.environment, self.distribution = environment, distribution_for(environment)
        in_lanes = environment.branch_free and not is_interpreted()
        self.width = width = Constant(processor.WIDEST if in_lanes else 1)
        rows = -(-slots // width)
        self.state = Rows(rows, width, environment.state_size)
        self.noise = Rows(rows, width, environment.noise_size)
        self.action = Rows(rows, width, self.distribution.fields)
        self.total, self.ending, self.place = (Rows(rows, width) for _ in range(3))
        self.place_bits = self.place.array.view(np.uint64).ravel()
        self.policy, self.episode = Rows(rows, width), np.zeros(slots, np.uint32)

    def rows(self, live: int) -> int:
        return (live + self.width - 1) // self.width

    def step(self, live: int, weight: float, last: bool) -> bool:
        """Take the chosen actions, and return whether any `ending` may have been set."""
        environment, endings = self.environment, 0.0
        for row in range(self.rows(live)):
            action = self.distribution.action(self.action[row])
            state, reward, terminated = environment.step(self.state[row], action, self.noise[row])
            self.state[row] = state
            self.total[row] = fma(weight, reward, self.total[row])
            cut = environment.truncates(state) | last
            ending = where(terminated, TERMINATED, where(cut, CUT_OFF, 0.0))
            self.ending[row] = ending
            endings += ending
        return any_lane(endings > 0.0)

    def retire(self, live: int, returns: np.ndarray, terminated: np.ndarray) -> int:
        """Score the episodes that have ended, fill their slots, and return how many still run."""
        # From the back, so that the episode which moves into a freed slot is a running one.
        for row in range(self.rows(live) - 1, -1, -1):
            if any_lane(self.ending[row] > 0.0):
                for slot in range(min(live, (row + 1) * self.width) - 1, row * self.width - 1, -1):
                    if self.ending[0, slot] > 0.0:
                        policy = int(self.policy[0, slot])
                        returns[policy, self.episode[slot]] = self.total[0, slot]
                        terminated[policy] += self.ending[0, slot] == TERMINATED
                        live -= 1
                        self.move(live, slot)
        return live

    def move(self, source: int, target: int) -> None:
        self.state[0, target], self.total[0, target] = self.state[0, source], self.total[0, source]
        self.place[0, target] = self.place[0, source]
        self.policy[0, target], self.episode[target] = self.policy[0, source], self.episode[source]
