"""Mountain car, as Gymnasium's MountainCar-v0 without its time limit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.lanes import Lanes, Mask
from pipeline.kernels.maths import clip, cos, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEFT, RIGHT, MAX_SPEED = -1.2, 0.6, 0.07
FORCE, GRAVITY = 0.001, 0.0025


class Valley(Environment):
    """An underpowered car between two hills, with its `goal` on the right one."""

    goal = 0.5
    space = Space((LEFT, -MAX_SPEED), (RIGHT, MAX_SPEED), names=("position", "velocity"))
    branch_free = True

    def start(self, rng: np.random.Generator) -> State:
        return rng.uniform(-0.6, -0.4), 0.0

    def pushed(self, state: State, force: Lanes) -> tuple[State, Mask]:
        """The next state, and whether it is at the goal."""
        position, velocity = state
        velocity += force - cos(3 * position) * GRAVITY
        velocity = clip(velocity, -MAX_SPEED, MAX_SPEED)
        position = clip(position + velocity, LEFT, RIGHT)
        velocity = where((position == LEFT) & (velocity < 0), 0.0, velocity)
        return (position, velocity), (position >= self.goal) & (velocity >= 0)

    def wins(self, state: State, reward: float) -> bool:
        return True

    def draw(self, axes: "Axes", state: Any = None) -> None:
        road = np.linspace(LEFT, RIGHT, 100)
        axes.fill_between(road, np.sin(3 * road), -1.2, color="0.85")
        axes.plot(self.goal, np.sin(3 * self.goal) + 0.08, "*", color="C2", markersize=16)
        if state is not None:
            axes.plot(state[0], np.sin(3 * state[0]) + 0.07, "o", color="C3", markersize=14)
        axes.set(xlim=(LEFT, RIGHT), ylim=(-1.2, 1.3))


class MountainCar(Valley):
    """Rock an underpowered car out of a valley. Actions: push left, coast, push right."""

    name = "mountain_car"
    actions = 3

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        state, arrived = self.pushed(state, (action - 1) * FORCE)
        return state, -1.0, arrived
