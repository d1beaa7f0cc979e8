"""The acrobot, as Gymnasium's Acrobot-v1 without its time limit."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, cos, floor, sin, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DT, GRAVITY = 0.2, 9.8
FASTEST = (4 * math.pi, 9 * math.pi)


@compiled
def rates(state: State, torque: Lanes) -> State:
    """Sutton and Barto's equations, for links of unit mass, length and inertia."""
    shoulder, elbow, shoulder_speed, elbow_speed = state
    c, s = cos(elbow), sin(elbow)
    inertia, coupling = 3.5 + c, 1.25 + 0.5 * c
    outer = 0.5 * GRAVITY * sin(shoulder + elbow)
    inner = 1.5 * GRAVITY * sin(shoulder) + outer
    inner -= s * elbow_speed * (0.5 * elbow_speed + shoulder_speed)
    force = torque + coupling / inertia * inner - 0.5 * shoulder_speed * shoulder_speed * s - outer
    elbow_rate = force / (1.25 - coupling * coupling / inertia)
    return shoulder_speed, elbow_speed, -(coupling * elbow_rate + inner) / inertia, elbow_rate


@compiled
def moved(state: State, rate: State, dt: float) -> State:
    a, b, c, d = state
    return a + dt * rate[0], b + dt * rate[1], c + dt * rate[2], d + dt * rate[3]


@compiled
def wrapped(angle: Lanes) -> Lanes:
    return angle - 2 * math.pi * floor((angle + math.pi) / (2 * math.pi))


@compiled
def small(rng: np.random.Generator) -> float:
    return np.float64(np.float32(rng.uniform(-0.1, 0.1)))


class Acrobot(Environment):
    """Swing a two-link arm above the bar by its elbow. Actions: torque -1, torque 0, torque +1."""

    name = "acrobot"
    actions = 3
    space = Space(
        (-1.0, -1.0, -1.0, -1.0, -FASTEST[0], -FASTEST[1]),
        (1.0, 1.0, 1.0, 1.0, *FASTEST),
        names=(
            "cos shoulder",
            "sin shoulder",
            "cos elbow",
            "sin elbow",
            "shoulder speed",
            "elbow speed",
        ),
    )
    branch_free = True
    pictured = (1, 4)
    slowness = 5.0

    def start(self, rng: np.random.Generator) -> State:
        return small(rng), small(rng), small(rng), small(rng)

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        torque = action - 1.0
        k1 = rates(state, torque)
        k2 = rates(moved(state, k1, DT / 2), torque)
        k3 = rates(moved(state, k2, DT / 2), torque)
        k4 = rates(moved(state, k3, DT), torque)
        a, b, c, d = moved(state, moved(moved(moved(k1, k2, 2.0), k3, 2.0), k4, 1.0), DT / 6)
        a, b = wrapped(a), wrapped(b)
        above = -cos(a) - cos(a + b) > 1.0
        speeds = clip(c, -FASTEST[0], FASTEST[0]), clip(d, -FASTEST[1], FASTEST[1])
        return (a, b, speeds[0], speeds[1]), where(above, 0.0, -1.0), above

    def wins(self, state: State, reward: float) -> bool:
        return True

    def observe(self, state: State) -> Sequence[Lanes]:
        return cos(state[0]), sin(state[0]), cos(state[1]), sin(state[1]), state[2], state[3]

    def restore(self, observation: np.ndarray) -> State:
        return (*np.arctan2(observation[[1, 3]], observation[[0, 2]]), *observation[4:])

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.axhline(1.0, color="C2")
        if state is not None:
            angles = np.cumsum(state[:2])
            x, y = np.r_[0, np.sin(angles).cumsum()], np.r_[0, -np.cos(angles).cumsum()]
            axes.plot(x, y, "o-", color="C3", linewidth=5)
        axes.set(xlim=(-2.2, 2.2), ylim=(-2.2, 2.2), aspect="equal")
