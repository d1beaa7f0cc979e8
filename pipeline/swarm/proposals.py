"""The random moves that walkers try: an action, and how often it is repeated."""

import math
import reprlib
from typing import Any

import numpy as np

from pipeline.environments.base import Environment, State
from pipeline.errors import UserError, choices
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows, as_tuple
from pipeline.kernels.maths import clip
from pipeline.spaces import Space, is_bound

MOST = 10_000
"""Repeats of one action."""
KEYS = ("mean", "deviation", "low", "high")
"""The keys that the parameter `dt` may have."""


class Proposal(Struct):
    """Uniform over the discrete actions that the environment allows."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def allows(self, state: State, action: Any) -> bool:
        return self.environment.allows(state, action)

    def count(self, state: State) -> int:
        """How many actions are allowed."""
        count = 0
        for action in range(self.environment.actions):
            count += self.environment.allows(state, action)
        return count

    def pick(self, state: State, draws: np.ndarray) -> Any:
        action, left = -1, int(draws[0] * self.count(state))
        while left >= 0:
            action += 1
            left -= self.environment.allows(state, action)
        return action

    def recall(self, actions: np.ndarray, index: int) -> Any:
        """A stored action, in the form that `pick` gives."""
        return actions[index]


class BoxProposal(Proposal):
    """Uniform between two bounds, exponential from a single one, and logistic about 0 with none."""

    def __init__(self, box: Space) -> None:
        self.low, self.high = np.array([box.low, box.high], float)
        self.below, self.above = is_bound(self.low), is_bound(self.high)
        self.parts = Rows(box.dimensions, 1)
        self.action = as_tuple(self.parts)

    def allows(self, state: State, action: Any) -> bool:
        return True

    def count(self, state: State) -> int:
        return 1

    def pick(self, state: State, draws: np.ndarray) -> Any:
        for d in range(len(draws)):
            low, high, tail = self.low[d], self.high[d], -math.log1p(-draws[d])
            if self.below[d]:
                self.parts[d] = low + (draws[d] * (high - low) if self.above[d] else tail)
            else:
                self.parts[d] = high - tail if self.above[d] else tail + math.log(draws[d] + 1e-18)
        return self.action[0]

    def recall(self, actions: np.ndarray, index: int) -> Any:
        for d in range(actions.shape[1]):
            self.parts[d] = actions[index, d]
        return self.action[0]


def proposal_for(environment: Environment) -> Proposal:
    return BoxProposal(box) if (box := environment.action_box) else Proposal(environment)


class Repeats(Struct):
    """A whole number, or `{mean, deviation, low, high}`: a Gaussian, clipped and rounded down."""

    def __init__(self, dt: Any) -> None:
        if isinstance(dt, dict):
            for key in sorted(dt.keys() - KEYS, key=str):
                raise UserError(f"dt: unknown key {key!r}. {choices(key, KEYS)}")
            for key in sorted({"mean", "deviation"} - dt.keys()):
                raise UserError(f"dt: the key {key!r} is missing")
            self.mean = _number("dt.mean", dt["mean"], 1, whole=False)
            self.deviation = _number("dt.deviation", dt["deviation"], 0, whole=False)
            self.low = _number("dt.low", dt.get("low", 1), 1)
            self.high = _number("dt.high", dt.get("high", MOST), int(self.low))
        else:
            self.mean = self.low = self.high = _number("dt", dt, 1)
            self.deviation = 0.0

    def draw(self, rng: np.random.Generator) -> int:
        spread = self.deviation * rng.standard_normal() if self.deviation else 0.0
        return int(clip(self.mean + spread, self.low, self.high))


def _number(key: str, value: Any, least: int, whole: bool = True) -> float:
    real = isinstance(value, int | float | np.integer) and not isinstance(value, bool)
    if not real or not least <= value <= MOST or (whole and value % 1):
        other = f", or {{{', '.join(KEYS)}}}" if key == "dt" else ""
        raise UserError(
            f"{key}: found {reprlib.repr(value)}; it should be a {'whole ' * whole}number from "
            f"{least} to {MOST:,}{other}"
        )
    return float(value)
