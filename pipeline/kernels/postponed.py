"""Weights that follow a long trace without visiting its rows at every step."""

import numpy as np

from pipeline.kernels.lanes import Lanes, Mask, Rows
from pipeline.kernels.maths import any_lane, by_precision, fma, watch, where
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.weights import Weights

PAY_EVERY = 32
SMALLEST_SCALE, SMALLEST_SINGLE_SCALE = 2.0**-10, 2.0**-6
"""Rounding errors grow as the trace's scale shrinks: to 2e-13 of an update here, or 8e-6 in single."""


class PostponingWeights(Weights):
    """w = rows + z.rows (owed - marks). Change them through `follow_trace` alone.

    Since z = scale * z.rows, a step along z adds step * scale to `owed`. A row's mark is what was
    owed when the row was last brought up to date. When a lane pays depends on that lane only.
    """

    def __init__(self, size: int, outputs: int, nan_flag: Rows) -> None:
        super().__init__(size, outputs, nan_flag)
        self.marks, self.owed = nan_flag.zeros(len(self.rows)), nan_flag.zeros(1)

    def value(self, row: int) -> Lanes:
        return fma(self.z.rows[row], self.owed[0] - self.marks[row], self.rows[row])

    def follow_trace(self, decay: Lanes, x: FeatureVector, output: int, step: Lanes) -> None:
        self.check(x, output)
        z = self.z
        z.shrink(decay)
        scale = z.scale[0]
        if by_precision(scale, False, z.decays[0] % 4 == 0):
            # Single lanes are many and often due, so those due within three steps pay together.
            scale *= decay * decay * decay
        smallest = by_precision(scale, SMALLEST_SCALE, SMALLEST_SINGLE_SCALE)
        due = (scale < smallest) | (z.decays[0] % PAY_EVERY == 0)
        if any_lane(due):
            self.pay(due)
            z.fold(due)
        for entry in range(x.active):
            row = x.indices[entry] * self.stride + output
            self.rows[row], self.marks[row] = self.value(row), self.owed[0]
        z.add(1.0, x, output)
        self.owed[0] = fma(step, z.scale[0], self.owed[0])
        # Paying at once near overflow shows a divergence at the very step.
        owed = abs(self.owed[0])
        at_once = where(owed < by_precision(owed, 1e280, 1e25), decay, 0.0) == 0.0
        if any_lane(at_once & (self.nan_flag[0] == 0.0)):  # a lane that has diverged is always due
            self.pay(at_once)

    def pay(self, due: Mask) -> None:
        nan_flag = 0.0
        for position in range(self.z.count[0]):
            row = self.z.live[position]
            value = where(due, self.value(row), self.rows[row])
            self.rows[row], self.marks[row] = value, where(due, 0.0, self.marks[row])
            nan_flag = watch(nan_flag, value)
        self.nan_flag[0], self.owed[0] = (
            watch(self.nan_flag[0], nan_flag),
            where(due, 0.0, self.owed[0]),
        )

    def save(self, lane: int, out: np.ndarray) -> None:
        self.check_lane(lane, out)
        for output in range(self.outputs):
            for feature in range(self.size):
                row = feature * self.stride + output
                owed = self.owed[0, lane] - self.marks[row, lane]
                out[output, feature] = fma(self.z.rows[row, lane], owed, self.rows[row, lane])
