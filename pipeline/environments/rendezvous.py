"""A small task for two agents."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Ge

from pipeline.environments.base import Environment, Outcome, State
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, floor, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Rendezvous(Environment):
    """Two agents in a corridor must stand on its middle cell together. Each step before costs 1.

    Each starts on a random cell, and moves left, stays or moves right.
    """

    name = "rendezvous"
    action_parts = (3, 3)
    actions = 9
    branch_free = True

    length: Annotated[int, Ge(3)] = 7

    def setup(self) -> None:
        self.last, self.middle = self.length - 1.0, float(self.length // 2)
        names = ("first agent's cell", "second agent's cell")
        self.space = Space((0, 0), (self.last, self.last), discrete=True, names=names)

    def start(self, rng: np.random.Generator) -> State:
        return floor(rng.random() * self.length), floor(rng.random() * self.length)

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        first_move = floor(action / 3)
        first = clip(state[0] + first_move - 1, 0.0, self.last)
        second = clip(state[1] + action - 3 * first_move - 1, 0.0, self.last)
        met = (first == self.middle) & (second == self.middle)
        return (first, second), where(met, 0.0, -1.0), met

    def wins(self, state: State, reward: float) -> bool:
        return True

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot(range(self.length), [0] * self.length, "s", color="0.9", markersize=24)
        axes.plot(self.middle, 0, "s", color="C2", alpha=0.4, markersize=24)
        if state is not None:
            axes.scatter(state, [0.1, -0.1], c=["C0", "C3"], s=80, zorder=3)
        axes.set(xlim=(-1, self.length), ylim=(-2, 2))
