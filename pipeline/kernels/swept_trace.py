"""A small eligibility trace of a single lane, whose rows are visited several at a time."""

import numpy as np

from pipeline.kernels.lanes import SPAN, Lanes, Mask, Rows, spans
from pipeline.kernels.maths import any_lane, fma, watch, where
from pipeline.kernels.trace import Trace, negligible

MOST_SWEPT = 32
"""With more rows than this for each active feature, it is quicker to list those that are alive."""


class SweptTrace(Trace):
    """It holds the same numbers as a `Trace`, but counts every row as alive.

    That suits `Weights.add_trace`. A sum over it still takes one row at a time, to keep its order.
    """

    def length(self, brief: bool) -> int:
        return self.active if brief else self.spare

    def entry(self, position: int, brief: bool) -> tuple[np.uint32, Lanes]:
        row = self.live[position] if brief else np.uint32(position)
        return row, self.rows[self.spare + position if brief else position]

    def add_to(self, rows: Rows, step: Lanes, brief: bool) -> Lanes:
        if brief:
            return self.add_entries(rows, step, True, 0)
        own, theirs = spans(self.rows), spans(rows)
        nan_flag, other = 0.0, 0.0
        for span in range(self.spare // SPAN):
            theirs[span] = value = fma(step, own[span], theirs[span])
            nan_flag, other = other, watch(nan_flag, value)
        rest = self.add_entries(rows, step, False, self.spare // SPAN * SPAN)
        return where(any_lane(nan_flag + other != 0.0), np.nan, rest)

    def clear(self) -> None:
        if not self.brief[0]:
            for row in range(self.spare):
                self.rows[row] = 0.0
            self.scale[0], self.brief[0] = 1.0, True
        self.count[0] = 0

    def fold(self, due: Mask) -> None:
        own, factor = spans(self.rows), self.scale[0]
        for span in range(-(-self.spare // SPAN)):  # the spare rows hold nothing now
            value = own[span] * factor
            own[span] = where(abs(value) >= negligible(value), value, 0.0)
        self.scale[0] = 1.0

    def enlist(self, row: np.uint32) -> None:
        pass
