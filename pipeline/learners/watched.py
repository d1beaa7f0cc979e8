"""Stands between the loops and a user's rule, to notice what goes wrong outside its weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.features.base import Observation
from pipeline.kernels.bounds import check_index, refuse
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, watch, where
from pipeline.learners.block import Block, Transition

ROWS_PER_STEP = 8
"""Longer `block.rows` are looked through in turns, so that a large table costs no more."""

NOT_PROBABILITIES = "`behave` must give probabilities that are at least 0 and add up to 1"


class Watched(Struct):
    """A cell diverges once its `behave` gives a number that is not finite, or its rows hold NaN.

    An infinity in the rows is allowed, since it may stand for "not yet tried".
    """

    def __init__(self, learner: Any, block: Block, size: int, discrete: bool) -> None:
        """`size` is how many numbers `behave` gives."""
        self.learner, self.nan_flag, self.size = learner, block.nan_flag, Constant(size)
        self.looks_ahead, self.discrete = Constant(learner.looks_ahead), Constant(discrete)
        held = (value for part in users_parts(learner) for value in _members(part))
        self.rows = tuple(filter(block.made, held)) or (block.nan_flag,)
        self.next_rows = np.zeros(len(self.rows), np.int64)
        # In single precision, each action can add a rounding error of 3e-8 to the total.
        self.tolerance = 1e-6 + 1e-7 * size * block.nan_flag.single
        self.in_use = Rows(1, block.width)
        self.in_use.array[0, : block.own_trajectories or block.width] = 1.0

    def behave(self, observation: Observation) -> Rows:
        pi, total, negative = self.learner.behave(observation), 0.0, False
        check_index(min(self.size - 1, len(pi)), len(pi))
        for entry in range(self.size):
            total += pi[entry]
            negative = negative | (pi[entry] < -1e-9)
        self.nan_flag[0] = watch(self.nan_flag[0], total)
        sound = (self.nan_flag[0] == 0.0) & (self.in_use[0] > 0.0)
        if self.discrete and any_lane(sound & (negative | (abs(total - 1.0) > self.tolerance))):
            refuse(NOT_PROBABILITIES, 0)
        return pi

    def update(self, transition: Transition) -> None:
        self.learner.update(transition)
        lost = False
        for number in range(len(self.rows)):
            rows, first = self.rows[number], self.next_rows[number]
            stop = min(first + ROWS_PER_STEP, len(rows))
            for row in range(first, stop):
                lost = lost | (rows[row] != rows[row])
            self.next_rows[number] = stop if stop < len(rows) else 0
        self.nan_flag[0] = where(lost, np.nan, self.nan_flag[0])

    def save(self, lane: int, out: np.ndarray) -> None:
        self.learner.save(lane, out)


def users_parts(struct: Struct) -> Iterator[Struct]:
    """The structs within this one, itself included, whose classes are a user's."""
    if is_users(type(struct)):
        yield struct
    for member in _members(struct):
        if isinstance(member, Struct):
            yield from users_parts(member)


def _members(struct: Struct) -> Iterator[Any]:
    for value in vars(struct).values():
        yield from value if isinstance(value, tuple) else [value]
