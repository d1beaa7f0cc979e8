"""The pendulum, as Gymnasium's Pendulum-v1."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.component import Count
from pipeline.environments.acrobot import wrapped
from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, cos, sin
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DT, GRAVITY, MAX_SPEED, MAX_TORQUE = 0.05, 10.0, 8.0, 2.0


class Pendulum(Environment):
    """Swing a rod upright with a weak motor, and hold it there. The action is a torque, -2 to 2."""

    name = "pendulum"
    action_box = Space((-MAX_TORQUE,), (MAX_TORQUE,), names=("torque",))
    space = Space(
        (-1.0, -1.0, -MAX_SPEED), (1.0, 1.0, MAX_SPEED), names=("cos angle", "sin angle", "speed")
    )
    branch_free = True
    pictured = (1, 2)
    slowness = 2.0

    time_limit: Count | None = 200

    def start(self, rng: np.random.Generator) -> State:
        return rng.uniform(-math.pi, math.pi), rng.uniform(-1.0, 1.0)

    def step(self, state: State, action: Sequence[Lanes], noise: tuple[Lanes, ...]) -> Outcome:
        angle, speed = state
        torque, tilt = clip(action[0], -MAX_TORQUE, MAX_TORQUE), wrapped(angle)
        cost = tilt * tilt + 0.1 * speed * speed + 0.001 * torque * torque
        speed += (1.5 * GRAVITY * sin(angle) + 3.0 * torque) * DT
        speed = clip(speed, -MAX_SPEED, MAX_SPEED)
        return (angle + speed * DT, speed), -cost, False

    def observe(self, state: State) -> Sequence[Lanes]:
        return cos(state[0]), sin(state[0]), state[1]

    def restore(self, observation: np.ndarray) -> State:
        return np.arctan2(observation[1], observation[0]), observation[2]

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot(0, 1.15, "*", color="C2", markersize=16)
        if state is not None:
            axes.plot((0, -np.sin(state[0])), (0, np.cos(state[0])), color="C3", linewidth=9)
        axes.plot(0, 0, "o", color="0.2")
        axes.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect="equal")
