"""Environments for the swarm's tests. This file is loaded as a plugin."""

import os

import gymnasium
import numpy as np

from pipeline.environments.base import Environment
from pipeline.spaces import Space


class Ledge(Environment):
    """The state is the time, and how long the walker has been doomed (0 if it is not).

    Action a of ten pays `base + a * bonus`. Unless it is 0, the action at time `trap` dooms the
    walker to die `fuse` steps later. With `masked`, only actions of the time's parity are allowed.
    """

    name = "ledge"
    actions = 10
    space = Space((0.0, 0.0), (np.inf, np.inf))

    base: float = 1.0
    bonus: float = 0.0
    trap: int = -1
    fuse: int = 0
    masked: bool = False
    dead_end: int = -1

    def start(self, rng):
        return 0.0, 0.0

    def step(self, state, action, noise):
        time, doom = state
        doom = doom + 1 if doom or (time == self.trap and action != 0) else 0.0
        return (time + 1, doom), self.base + action * self.bonus, doom > self.fuse

    def wins(self, state, reward):
        return False

    def allows(self, state, action):
        return state[0] != self.dead_end and (not self.masked or (action + state[0]) % 2 == 0)


class Stairs(gymnasium.Env):
    """Climb by 0 to 3 stairs, with a random slip, to exactly the top. Past it is masked."""

    action_space = gymnasium.spaces.Discrete(4)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, fault=None):
        self.fault, self.hidden = fault, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.top = int(self.np_random.integers(20, 30))  # not in the saved state: it never changes
        self.height = [0]
        return self.observe()

    def step(self, action):
        assert self.height[0] + action <= self.top, "a masked action"
        self.height[0] += action - (self.np_random.random() < 0.2)
        self.hidden += self.fault == "forgets"
        if self.fault == f"raises in children of {os.getppid()}":
            raise ValueError("broken stair")
        observation, info = self.observe()
        return observation, -1.0 - self.hidden, info["is_success"], False, info

    def observe(self):
        mask = self.height[0] + np.arange(3 if self.fault == "short mask" else 4) <= self.top
        info = {"action_mask": mask, "is_success": self.height[0] == self.top}
        return np.array(self.height, np.float32), info

    def clone_state(self):
        return self.height

    def restore_state(self, state):
        self.height = state


gymnasium.registry.pop("Stairs-v0", None)
gymnasium.register("Stairs-v0", Stairs, max_episode_steps=40)
