"""Linear weights, stored `[feature, lane]`, and the few operations that rules need of them."""

import numpy as np

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import any_lane, flush, fma, watch, where
from pipeline.kernels.sparse import Binary
from pipeline.kernels.trace import Trace


class Weights(Struct):
    """A vector w of `outputs` blocks of `size` entries.

    Writing a value that is not finite sets off `alarm[0]` in that lane, which is how divergence
    is noticed without a line about it in any rule.
    """

    def __init__(self, size: int, outputs: int, alarm: Rows) -> None:
        self.size, self.outputs, self.alarm, self.width = size, outputs, alarm, alarm.width
        self.rows = Rows(size * outputs, alarm.width)

    def dot(self, x: Binary, output: int = 0) -> Lanes:
        """w[output] . x"""
        if checking():
            x.check(output, self.outputs, self.size)
        total = 0.0
        for entry in range(x.active):
            total = fma(self.rows[output * self.size + x.indices[entry]], x.value(entry), total)
        return total

    def add(self, step: Lanes, x: Binary, output: int = 0) -> None:
        """w[output] += step x"""
        if checking():
            x.check(output, self.outputs, self.size)
        alarm = 0.0
        for entry in range(x.active):
            row = output * self.size + x.indices[entry]
            value = fma(step, x.value(entry), self.rows[row])
            self.rows[row] = value
            alarm = watch(alarm, value)
        self.alarm[0] = watch(self.alarm[0], alarm)

    def dot_trace(self, z: Trace) -> Lanes:
        """w . z"""
        self.check_trace(z)
        total = 0.0
        for position in range(z.count[0]):
            row = z.live[position]
            total = fma(self.rows[row], z.rows[row], total)
        return z.scale[0] * total

    def add_trace(self, step: Lanes, z: Trace) -> None:
        """w += step z"""
        self.check_trace(z)
        step *= z.scale[0]
        alarm = 0.0
        for position in range(z.count[0]):
            row = z.live[position]
            value = fma(step, z.rows[row], self.rows[row])
            self.rows[row] = value
            alarm = watch(alarm, value)
        self.alarm[0] = watch(self.alarm[0], alarm)

    def check_trace(self, z: Trace) -> None:
        if checking():
            check_index(z.outputs * z.size - 1, self.outputs * self.size)

    def check_lane(self, lane: int, array: np.ndarray) -> None:
        if checking():
            check_index(lane, self.width)
            check_index(self.outputs - 1, array.shape[0])
            check_index(self.size - 1, array.shape[1])

    def load(self, lane: int, values: np.ndarray) -> None:
        """Copy `values` (outputs, size) into one lane."""
        self.check_lane(lane, values)
        for output in range(self.outputs):
            for feature in range(self.size):
                self.rows[output * self.size + feature, lane] = values[output, feature]

    def save(self, lane: int, out: np.ndarray) -> None:
        """Copy one lane into `out` (outputs, size)."""
        self.check_lane(lane, out)
        for output in range(self.outputs):
            for feature in range(self.size):
                out[output, feature] = self.rows[output * self.size + feature, lane]


class ShrinkingWeights(Struct):
    """Weights that can all be multiplied by a factor in constant time: h = scale * unscaled."""

    def __init__(self, unscaled: Weights) -> None:
        self.unscaled = unscaled
        self.scale = Rows(1, unscaled.alarm.width)
        self.scale[0] = 1.0

    def dot(self, x: Binary, output: int = 0) -> Lanes:
        return self.scale[0] * self.unscaled.dot(x, output)

    def add(self, step: Lanes, x: Binary, output: int = 0) -> None:
        self.unscaled.add(step / self.scale[0], x, output)

    def follow(self, z: Trace, keep: Lanes, step: Lanes, w: Weights, w_step: Lanes) -> Lanes:
        """Return h . z, then make h = keep h + step z and w += w_step z.

        Gradient-TD critics spend most of their time here, so it is a single pass over the trace.
        """
        self.unscaled.check_trace(z)
        w.check_trace(z)
        self.fold()
        before = self.scale[0]
        # The scale must stay invertible, and 1e-60 of the old weights is as good as none.
        self.scale[0] = before * where(abs(keep) < 1e-60, 1e-60, keep)
        step, w_step = step * z.scale[0] / self.scale[0], w_step * z.scale[0]
        h, total, alarm = self.unscaled, 0.0, 0.0
        for position in range(z.count[0]):
            row = z.live[position]
            trace, old = z.rows[row], h.rows[row]
            total = fma(old, trace, total)
            new_h, new_w = fma(step, trace, old), fma(w_step, trace, w.rows[row])
            h.rows[row], w.rows[row] = new_h, new_w
            alarm = watch(alarm, new_h + new_w)
        h.alarm[0] = watch(h.alarm[0], alarm)
        return before * z.scale[0] * total

    def fold(self) -> None:
        """Move a scale that is far from 1 into its lane's rows."""
        scale = self.scale[0]
        extreme = (abs(scale) < 1e-59) | (abs(scale) > 1e59)
        if any_lane(extreme):
            rows = self.unscaled.rows
            for row in range(self.unscaled.size * self.unscaled.outputs):
                rows[row] = where(extreme, flush(rows[row] * scale, 1e-200), rows[row])
            self.scale[0] = where(extreme, 1.0, scale)
