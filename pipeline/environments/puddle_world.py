"""Puddle world, in the variant of Graves, Imani, Kumaraswamy and White (2023)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, maximum, sqrt, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

UP, DOWN, RIGHT, LEFT = range(4)
STRIDE, DEVIATION, GOAL, RADIUS, PENALTY = 0.05, 0.01, 0.95, 0.1, 400.0
PUDDLES = ((0.1, 0.45, 0.75, 0.75), (0.45, 0.45, 0.4, 0.8))
"""Each puddle's centre line, parallel to an axis: left, right, bottom, top."""


@compiled
def depth(x: Lanes, y: Lanes, puddle: tuple[float, float, float, float]) -> Lanes:
    left, right, bottom, top = puddle
    dx, dy = x - clip(x, left, right), y - clip(y, bottom, top)
    return maximum(RADIUS - sqrt(dx * dx + dy * dy), 0.0)


class PuddleWorld(Environment):
    """Reach the top right corner and keep out of two puddles. Actions: up, down, right, left."""

    name = "puddle_world"
    actions = 4
    space = Space((0.0, 0.0), (1.0, 1.0), names=("x", "y"))
    branch_free = True

    def start(self, rng: np.random.Generator) -> State:
        return rng.uniform(0.3, 0.4), rng.uniform(0.7, 0.8)

    def noise(self, rng: np.random.Generator) -> tuple[float, ...]:
        return DEVIATION * rng.standard_normal(), DEVIATION * rng.standard_normal()

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        x, y = state
        x += where(action == RIGHT, STRIDE, where(action == LEFT, -STRIDE, 0.0))
        y += where(action == UP, STRIDE, where(action == DOWN, -STRIDE, 0.0))
        x, y = clip(x + noise[0], 0.0, 1.0), clip(y + noise[1], 0.0, 1.0)
        reward = -1.0 - PENALTY * (depth(x, y, PUDDLES[0]) + depth(x, y, PUDDLES[1]))
        return (x, y), reward, (x >= GOAL) & (y >= GOAL)

    def wins(self, state: State, reward: float) -> bool:
        return True

    def draw(self, axes: "Axes", state: Any = None) -> None:
        grid = np.linspace(0, 1, 81)
        water = [[sum(depth(x, y, puddle) for puddle in PUDDLES) for x in grid] for y in grid]
        axes.contourf(grid, grid, water, np.linspace(1e-9, 2 * RADIUS, 9), cmap="Blues")
        axes.fill_between([GOAL, 1], GOAL, 1, color="C2")
        if state is not None:
            axes.plot(*state, "o", color="C3", markersize=10)
        axes.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
