"""Eligibility traces for features of which a large share is active at each step."""

import numpy as np

from pipeline.kernels.bounds import checking
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes, Rows, padded
from pipeline.kernels.maths import flush, fma
from pipeline.kernels.sparse import FeatureVector
from pipeline.kernels.trace import Trace

FLUSH_EVERY = 16


class DenseTrace(Trace):
    """Every row is alive and the scale stays 1, so that no branch depends on the experience."""

    def __init__(self, size: int, outputs: int, active: int, like: Rows) -> None:
        self.size, self.outputs = size, Constant(outputs)
        self.stride = Constant(padded(outputs, like.width))
        self.entries = Constant(size * self.stride)
        self.rows, self.scale = like.zeros(self.entries), like.zeros(1)
        self.scale[0] = 1.0
        self.decays = np.zeros(1, np.int64)

    def decay(self, factor: Lanes) -> None:
        for row in range(self.entries):
            self.rows[row] *= factor
        self.decays[0] += 1
        if self.decays[0] % FLUSH_EVERY == 0:
            for row in range(self.entries):
                self.rows[row] = flush(self.rows[row], 1e-100)

    def add(self, step: Lanes, x: FeatureVector, output: int = 0) -> None:
        if checking():
            x.check(output, self.outputs, self.size)
        for entry in range(x.active):
            row = x.indices[entry] * self.stride + output
            self.rows[row] = fma(step, x.value(entry), self.rows[row])

    def is_brief(self) -> bool:
        return False

    def length(self, brief: bool) -> int:
        return self.entries

    def entry(self, position: int, brief: bool) -> tuple[np.uint32, Lanes]:
        return np.uint32(position), self.rows[position]

    def clear(self) -> None:
        for row in range(self.entries):
            self.rows[row] = 0.0

    def settle(self) -> None:
        pass

    def enlist(self, row: np.uint32) -> None:
        pass
