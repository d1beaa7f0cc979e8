"""The counterexample of the ACE paper, with a continuous action."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.environments.finite import draw_states
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import exp, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLACES = ((0.0, 1.0), (-1.0, 0.0), (1.0, 0.0))


@compiled
def sigmoid(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(-x))


class AliasedContinuous(Environment):
    """Action a leads to state 1 with probability s(-a), else to state 2, where s is the sigmoid.

    The next action ends the episode: state 1 pays 2 s(-a), and state 2 pays s(a).
    """

    name = "aliased_continuous"
    action_box = Space((-math.inf,), (math.inf,), names=("action",))
    space = Space((0,), (2,), discrete=True, names=("state",))
    branch_free = True

    def start(self, rng: np.random.Generator) -> State:
        return (0.0,)

    def noise(self, rng: np.random.Generator) -> tuple[float, ...]:
        return (rng.random(),)

    def step(self, state: State, action: Sequence[Lanes], noise: tuple[Lanes, ...]) -> Outcome:
        here, left = state[0], sigmoid(-action[0])
        reached = where(here == 0.0, where(noise[0] < left, 1.0, 2.0), here)
        reward = where(here == 0.0, 0.0, where(here == 1.0, 2.0 * left, 1.0 - left))
        return (reached,), reward, here != 0.0

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot(*zip(PLACES[1], PLACES[0], PLACES[2], strict=True), color="0.6")
        draw_states(axes, PLACES, state)
