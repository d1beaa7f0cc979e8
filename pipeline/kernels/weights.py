"""Linear weights, stored `[feature, output, lane]`, and the few operations that rules need of them."""

import numpy as np

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.lanes import Lanes, Rows, padded
from pipeline.kernels.maths import (
    any_lane,
    by_precision,
    flush,
    fma,
    lane_of,
    watch,
    where,
    with_lane,
)
from pipeline.kernels.sparse import FeatureVector, Vector
from pipeline.kernels.trace import Trace


def weights(size: int, outputs: int, nan_flag: Rows) -> "Weights":
    """The quickest kind for the width of `nan_flag`."""
    side_by_side = nan_flag.width == 1 and outputs > 1 and not is_interpreted()
    return (OutputsInLanes if side_by_side else Weights)(size, outputs, nan_flag)


class Weights(Vector):
    """A vector w of `size` entries for each of `outputs`.

    Writing a value that is not finite turns `nan_flag[0]` from 0 to NaN in that lane, which is how
    divergence is noticed without a line about it in any rule. That costs at most 5%.
    """

    z: Trace
    """Only weights from `Block.traced_weights` have it."""
    replaces: int
    """Whether `z` is a replacing trace, which takes x's value wherever x is not 0."""

    def __init__(self, size: int, outputs: int, nan_flag: Rows) -> None:
        self.size, self.outputs, self.nan_flag = size, Constant(outputs), nan_flag
        self.width, self.stride = nan_flag.width, Constant(padded(outputs, nan_flag.width))
        self.rows, self.single = nan_flag.zeros(size * self.stride), nan_flag.single

    def dot(self, x: FeatureVector, output: int = 0) -> Lanes:
        """w[output] . x"""
        self.check(x, output)
        total, other = -0.0, -0.0  # two sums take turns, which halves the wait; adding -0 is free
        for entry in range(x.active):
            row = x.indices[entry] * self.stride + output
            total, other = other, fma(self.value(row), x.value(entry), total)
        return total + other

    def value(self, row: int) -> Lanes:
        return self.rows[row]

    def add(self, step: Lanes, x: FeatureVector, output: int = 0) -> None:
        """w[output] += step x"""
        self.check(x, output)
        nan_flag = 0.0
        for entry in range(x.active):
            row = x.indices[entry] * self.stride + output
            value = fma(step, x.value(entry), self.rows[row])
            self.rows[row] = value
            nan_flag = watch(nan_flag, value)
        self.nan_flag[0] = watch(self.nan_flag[0], nan_flag)

    def listed(self) -> int:
        return len(self.rows)

    def item(self, position: int) -> tuple[int, Lanes]:
        return position, self.value(position)

    def clear(self) -> None:
        """w = 0"""
        for row in range(len(self.rows)):
            self.rows[row] = 0.0

    def add_weights(self, step: Lanes, other: Vector) -> None:
        """w += step other, for a vector of the same shape."""
        self.check_trace(other)
        nan_flag = 0.0
        for position in range(other.listed()):
            row, entry = other.item(position)
            self.rows[row] = value = fma(step, entry, self.rows[row])
            nan_flag = watch(nan_flag, value)
        self.nan_flag[0] = watch(self.nan_flag[0], nan_flag)

    def get(self, feature: int, output: int = 0) -> Lanes:
        """w[output, feature]"""
        return self.value(self._row(feature, output))

    def set(self, feature: int, value: Lanes, output: int = 0) -> None:
        """w[output, feature] = value"""
        self.rows[self._row(feature, output)] = value
        self.nan_flag[0] = watch(self.nan_flag[0], value)

    def _row(self, feature: int, output: int) -> int:
        if checking():
            check_index(output, self.outputs)
            check_index(feature, self.size)
        return feature * self.stride + output

    def dot_each(self, x: FeatureVector, out: Rows) -> None:
        """out[k] = w[k] . x for every output k"""
        self.check_rows(x, out)
        for output in range(self.outputs):
            out[output] = self.dot(x, output)

    def add_each(self, steps: Rows, x: FeatureVector) -> None:
        """w[k] += steps[k] x for every output k"""
        self.check_rows(x, steps)
        for output in range(self.outputs):
            self.add(steps[output], x, output)

    def dot_trace(self, z: Trace) -> Lanes:
        """w . z"""
        self.check_trace(z)
        total, brief = 0.0, z.is_brief()
        for position in range(z.length(brief)):
            row, trace = z.entry(position, brief)
            total = fma(self.rows[row], trace, total)
        return z.scale[0] * total

    def add_trace(self, step: Lanes, z: Trace) -> None:
        """w += step z"""
        self.check_trace(z)
        if z.is_brief():  # each call is inlined, and so gets a loop of its own
            nan_flag = z.add_to(self.rows, step, True)
        else:
            nan_flag = z.add_to(self.rows, step * z.scale[0], False)
        self.nan_flag[0] = watch(self.nan_flag[0], nan_flag)

    def follow_trace(self, decay: Lanes, x: FeatureVector, output: int, step: Lanes) -> None:
        """z = decay z, z[output] += x, and w += step z, with these weights' own trace."""
        self.z.decay(decay)
        if self.replaces:
            self.z.replace(1.0, x, output)
        else:
            self.z.add(1.0, x, output)
        self.add_trace(step, self.z)

    def load(self, lane: int, values: np.ndarray) -> None:
        """Copy `values` (outputs, size) into one lane."""
        self.check_lane(lane, values)
        for output in range(self.outputs):
            for feature in range(self.size):
                self.rows[feature * self.stride + output, lane] = values[output, feature]

    def save(self, lane: int, out: np.ndarray) -> None:
        """Copy one lane into `out` (outputs, size)."""
        self.check_lane(lane, out)
        for output in range(self.outputs):
            for feature in range(self.size):
                out[output, feature] = self.rows[feature * self.stride + output, lane]

    def check(self, x: FeatureVector, output: int) -> None:
        if checking():
            x.check(output, self.outputs, self.size)

    def check_rows(self, x: FeatureVector, rows: Rows) -> None:
        if checking():
            x.check(self.outputs - 1, len(rows), self.size)

    def check_trace(self, z: Vector) -> None:
        if checking():
            check_index(max(z.outputs, self.outputs) - 1, min(z.outputs, self.outputs))
            check_index(z.size - 1, self.size)

    def check_lane(self, lane: int, array: np.ndarray) -> None:
        if checking():
            check_index(lane, self.width)
            check_index(self.outputs - 1, array.shape[0])
            check_index(self.size - 1, array.shape[1])


class OutputsInLanes(Weights):
    """A single lane's weights. One SIMD load then fetches a feature's weight for several outputs."""

    def __init__(self, size: int, outputs: int, nan_flag: Rows) -> None:
        super().__init__(size, outputs, nan_flag)
        self.group = Constant(min(self.stride, 4))
        self.groups = Constant(self.stride // self.group)
        self.wide = self.rows.at(self.rows.array.reshape(-1, self.group))
        self.zero, self.places = self.wide.zeros(1), self.wide.zeros(1)
        self.places.array[0] = range(self.group)

    def dot_each(self, x: FeatureVector, out: Rows) -> None:
        self.check_rows(x, out)
        for group in range(self.groups):
            total, other = -0.0, -0.0
            for entry in range(x.active):
                row = x.indices[entry] * self.groups + group
                total, other = other, fma(self.wide[row], x.value(entry), total)
            total += other
            for lane in range(min(self.group, self.outputs - group * self.group)):
                out[group * self.group + lane] = lane_of(total, lane)

    def add(self, step: Lanes, x: FeatureVector, output: int = 0) -> None:
        """It writes whole groups, since a wide load must wait for a narrower store to finish."""
        self.check(x, output)
        steps = where(self.places[0] == output % self.group, step, self.zero[0])
        self.add_to_group(steps, x, output // self.group)

    def add_each(self, steps: Rows, x: FeatureVector) -> None:
        self.check_rows(x, steps)
        for group in range(self.groups):
            step = self.zero[0]
            for lane in range(min(self.group, self.outputs - group * self.group)):
                step = with_lane(step, lane, steps[group * self.group + lane])
            self.add_to_group(step, x, group)

    def add_to_group(self, steps: Lanes, x: FeatureVector, group: int) -> None:
        nan_flag = 0.0
        for entry in range(x.active):
            row = x.indices[entry] * self.groups + group
            self.wide[row] = value = fma(steps, x.value(entry), self.wide[row])
            nan_flag = watch(nan_flag, value)
        if any_lane(nan_flag != 0.0):
            self.nan_flag[0] = np.nan


class ShrinkingWeights(Struct):
    """Weights that can all be multiplied by a factor in constant time: h = scale * unscaled."""

    def __init__(self, unscaled: Weights) -> None:
        self.unscaled = unscaled
        self.scale = unscaled.nan_flag.zeros(1)
        self.scale[0] = 1.0

    def dot(self, x: FeatureVector, output: int = 0) -> Lanes:
        return self.scale[0] * self.unscaled.dot(x, output)

    def add(self, step: Lanes, x: FeatureVector, output: int = 0) -> None:
        self.unscaled.add(step / self.scale[0], x, output)

    def get(self, feature: int, output: int = 0) -> Lanes:
        return self.scale[0] * self.unscaled.get(feature, output)

    def set(self, feature: int, value: Lanes, output: int = 0) -> None:
        self.unscaled.set(feature, value / self.scale[0], output)

    def norm(self) -> Lanes:
        return abs(self.scale[0]) * self.unscaled.norm()

    def l1_norm(self) -> Lanes:
        return abs(self.scale[0]) * self.unscaled.l1_norm()

    def shrink(self, keep: Lanes) -> None:
        """h *= keep"""
        self._shrink(keep)

    def _shrink(self, keep: Lanes) -> Lanes:
        """Returns the scale as it was, once folded."""
        self.fold()
        before = self.scale[0]
        # The scale must stay invertible, and so small a share of the old weights is as good as none.
        least = by_precision(before, 1e-60, 1e-9)
        self.scale[0] = before * where(abs(keep) < least, least, keep)
        return before

    def follow(self, z: Trace, keep: Lanes, step: Lanes, w: Weights, w_step: Lanes) -> Lanes:
        """Return h . z, then make h = keep h + step z and w += w_step z.

        Gradient-TD critics spend most of their time here, so it is a single pass over the trace.
        """
        self.unscaled.check_trace(z)
        w.check_trace(z)
        before = self._shrink(keep)
        step, w_step = step * z.scale[0] / self.scale[0], w_step * z.scale[0]
        if z.is_brief():
            return before * self._follow(z, step, w, w_step, True)
        return before * z.scale[0] * self._follow(z, step, w, w_step, False)

    def _follow(self, z: Trace, step: Lanes, w: Weights, w_step: Lanes, brief: bool) -> Lanes:
        h, total = self.unscaled, 0.0
        for position in range(z.length(brief)):
            row, trace = z.entry(position, brief)
            old = h.rows[row]
            new_h, new_w = fma(step, trace, old), fma(w_step, trace, w.rows[row])
            h.rows[row], w.rows[row] = new_h, new_w
            # The total doubles as the NaN flag, for which there are no registers left.
            total = watch(fma(old, trace, total), new_h + new_w)
        h.nan_flag[0] = watch(h.nan_flag[0], total)
        return total

    def fold(self) -> None:
        """Move a scale that is far from 1 into its lane's rows."""
        scale = self.scale[0]
        most = by_precision(scale, 1e59, 1e4)
        extreme = (abs(scale) < 1.0 / most) | (abs(scale) > most)
        if any_lane(extreme):
            rows = self.unscaled.rows
            for row in range(len(rows)):
                rows[row] = where(extreme, flush(rows[row] * scale, 1e-200), rows[row])
            self.scale[0] = where(extreme, 1.0, scale)
