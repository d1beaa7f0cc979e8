"""Cart-pole, as Gymnasium's CartPole-v1 without its time limit."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import cos, sin, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRAVITY, POLE_MASS, MASS, HALF_LENGTH, FORCE, DT = 9.8, 0.1, 1.1, 0.5, 10.0, 0.02
EDGE, FALLEN = 2.4, 12 * 2 * math.pi / 360
MOMENT = POLE_MASS * HALF_LENGTH


class CartPole(Environment):
    """Keep a pole upright; each step pays 1. Actions: push left, push right."""

    name = "cart_pole"
    actions = 2
    space = Space(
        (-2 * EDGE, -math.inf, -2 * FALLEN, -math.inf),
        (2 * EDGE, math.inf, 2 * FALLEN, math.inf),
        names=("position", "velocity", "angle", "angular velocity"),
    )
    branch_free = True
    pictured = (0, 2)

    def start(self, rng: np.random.Generator) -> State:
        return (
            rng.uniform(-0.05, 0.05),
            rng.uniform(-0.05, 0.05),
            rng.uniform(-0.05, 0.05),
            rng.uniform(-0.05, 0.05),
        )

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        position, velocity, angle, spin = state
        c, s = cos(angle), sin(angle)
        push = (where(action == 1, FORCE, -FORCE) + MOMENT * (spin * spin) * s) / MASS
        torque = (GRAVITY * s - c * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * (c * c) / MASS))
        acceleration = push - MOMENT * torque * c / MASS
        position, angle = position + DT * velocity, angle + DT * spin
        following = position, velocity + DT * acceleration, angle, spin + DT * torque
        return following, 1.0, (abs(position) > EDGE) | (abs(angle) > FALLEN)

    def wins(self, state: State, reward: float) -> bool:
        return False

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot([-EDGE, EDGE], [0, 0], color="0.6")
        if state is not None:
            x, angle = state[0], state[2]
            axes.plot([x - 0.25, x + 0.25], [0, 0], color="0.2", linewidth=14)
            axes.plot([x, x + math.sin(angle)], [0, math.cos(angle)], color="C3", linewidth=5)
        axes.set(xlim=(-EDGE - 0.4, EDGE + 0.4), ylim=(-0.6, 1.8), aspect="equal")
