"""Stored experience as the transitions that a block of cells learns from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.experience.transitions import Transitions
from pipeline.kernels.compiled import Struct, compiled
from pipeline.kernels.lanes import Mask, Rows, as_tuple
from pipeline.kernels.maths import where
from pipeline.kernels.per_lane import PerLane
from pipeline.learners.block import Transition


class _Run(Transitions):
    def __init__(self, rows: np.ndarray, steps: int) -> None:
        super().__init__(rows)
        self.steps = steps

    def numbers(self, t: int) -> tuple[int, float, float, bool, bool, int]:
        """The action, its probability, the reward, terminated, any ending, and the next action."""
        row = np.uint32(t)
        last = self.terminated[row] | self.truncated[row]
        ahead = -1 if last or t + 1 == self.steps else _number(self.action, np.uint32(t + 1))
        action, probability = _number(self.action, row), self.behaviour_probability[row]
        return action, probability, self.reward[row], self.terminated[row], last, ahead

    def observe(self, t: int, before: Rows, after: Rows) -> None:
        for d in range(len(before)):
            before[d], after[d] = (
                self.observation[np.uint32(t), d],
                self.next_observation[np.uint32(t), d],
            )

    def copy_action(self, t: int, parts: Rows) -> None:
        for d in range(len(parts)):
            parts[d] = self.action[np.uint32(t), d]


@compiled
def _number(actions: np.ndarray, row: np.uint32) -> int:
    """A continuous action has none, and gets 0."""
    if actions.ndim == 1:  # only the branch that fits is compiled
        return actions[row]
    return 0


class _Numbers(Struct):
    def action(self, run: _Run, t: int, number: int) -> Any:
        return number


class _Vectors(_Numbers):
    def __init__(self, dimensions: int, width: int) -> None:
        self.parts = Rows(dimensions, width)
        self.whole = as_tuple(self.parts)

    def action(self, run: _Run, t: int, number: int) -> Any:
        run.copy_action(t, self.parts)
        return self.whole[0]


def _reader(rows: np.ndarray, width: int) -> _Numbers:
    """What gives a step's action in the form that learners take."""
    shape = rows.dtype["action"].shape
    return _Vectors(shape[0], width) if shape else _Numbers()


class Replayed(Struct):
    """One run, which all lanes share."""

    def __init__(self, rows: np.ndarray, steps: int) -> None:
        self.run: Any = _Run(rows, steps)
        self.under_way, self.reader = Rows(1, 1), _reader(rows, 1)

    def transition(self, t: int) -> tuple[Transition, Mask]:
        """Step t, and whether it is the last of its episode. Ask for the steps in order."""
        action, probability, reward, terminated, last, ahead = self.run.numbers(t)
        taken, (before, after) = self.reader.action(self.run, t, action), self.observations(t)
        first, self.under_way[0] = self.under_way[0] == 0.0, where(last, 0.0, 1.0)
        return Transition(before, taken, probability, reward, after, terminated, first, ahead), last

    def observations(self, t: int) -> tuple[Any, Any]:
        return self.run.observation[np.uint32(t)], self.run.next_observation[np.uint32(t)]


class ReplayedPerLane(Replayed):
    """A run for each lane. All have the same dtype."""

    def __init__(self, runs: Sequence[np.ndarray], steps: int, width: int) -> None:
        offsets = [rows.ctypes.data - runs[0].ctypes.data for rows in runs]
        self.run = PerLane(_Run(runs[0], steps), offsets, width, runs)
        self.under_way, self.reader = Rows(1, width), _reader(runs[0], width)
        dimensions = runs[0]["observation"].shape[1]
        self.sides = Rows(dimensions, width), Rows(dimensions, width)
        self.before, self.after = map(as_tuple, self.sides)

    def observations(self, t: int) -> tuple[Any, Any]:
        self.run.observe(t, self.sides[0], self.sides[1])
        return self.before[0], self.after[0]
