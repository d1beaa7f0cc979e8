"""Eligibility traces whose cost follows the rows that are alive, not the number of features."""

import numpy as np

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Constant, compiled
from pipeline.kernels.lanes import Lanes, Mask, Rows, padded
from pipeline.kernels.maths import any_lane, by_precision, fma, watch, where
from pipeline.kernels.sparse import WORDS, FeatureVector, Vector, combine, in_words

FOLD_EVERY = 4


@compiled
def negligible(x: Lanes) -> float:
    """A trace below this, the rounding error of an entry near 1, becomes zero.

    At 2^-40 learning would be 7% quicker, but the error would no longer be that of rounding.
    """
    return by_precision(x, 2.0**-52, 2.0**-23)


class Trace(Vector):
    """A vector z = scale * rows, with `outputs` entries for each of `size` features.

    Decay changes the scale alone. Now and then a lane's scale is folded into its rows, at steps
    that depend on that lane only. `live[:count[0]]` lists the rows that are not zero in some
    lane. It is kept sorted, so that a lane's sums run in the same order whatever the other lanes
    keep alive.

    After a decay by 0, as with lambda 0, the trace is `brief`: it holds one feature vector in
    spare rows at the end, which takes no upkeep.
    """

    def __init__(self, size: int, outputs: int, active: int, like: Rows) -> None:
        """It has the width and the precision of `like`."""
        self.size, self.outputs, self.active = size, Constant(outputs), Constant(active)
        self.stride = Constant(padded(outputs, like.width))
        self.spare = size * self.stride
        self.rows = like.zeros(self.spare + in_words(active))
        self.scale = like.zeros(1)
        self.scale[0] = 1.0
        self.live = np.zeros(max(self.spare, in_words(active)), np.uint32)
        self.is_live = np.zeros(self.spare, bool)
        self.count = np.zeros(1, np.uint32)
        self.decays = np.zeros(1, np.int64)
        self.brief, self.sorted = np.zeros(1, bool), Constant(True)

    def decay(self, factor: Lanes) -> None:
        """z *= factor"""
        if not any_lane(factor != 0.0):
            self.decays[0] += 1
            self.clear()
            return
        self.shrink(factor)
        size = abs(self.scale[0])
        least, most = by_precision(size, (1e-90, 1e20), (1e-22, 1e6))
        # The count is tested first, since a branch that waits for the lanes is costly to mispredict.
        regular = self.decays[0] % FOLD_EVERY == 0
        if regular or any_lane((size < least) | (size > most)):
            self.fold((size < least) | (size > most) | regular)

    def shrink(self, factor: Lanes) -> None:
        """z *= factor, as in `decay`, but folding is left to the caller."""
        self.decays[0] += 1
        self.settle()
        # Raising a tiny factor changes nothing visible, and spares a fold.
        # Three such factors in a row leave the scale within the range that `decay` allows.
        least = by_precision(self.scale[0], 1e-20, 2.0**-24)
        self.scale[0] *= where((factor > 0.0) & (factor < least), least, factor)

    def add(self, step: Lanes, x: FeatureVector, output: int = 0) -> None:
        """z[output] += step x"""
        if checking():
            x.check(output, self.outputs, self.size)
        if self.brief[0] and not self.count[0] and x.ascending and x.active == self.active:
            for entry in range(x.active):
                self.rows[self.spare + entry] = step * x.value(entry)
            for first in range(0, x.active, WORDS):
                combine(self.live, first, False, x.words, first, self.stride, output)
            self.count[0] = x.active
            return
        self.settle()
        step, all_live = step / self.scale[0], True
        for entry in range(x.active):
            row = np.uint32(x.indices[entry] * self.stride + output)
            self.rows[row] = fma(step, x.value(entry), self.rows[row])
            all_live &= self.is_live[row]
        for entry in range(0 if all_live else x.active):
            self.enlist(np.uint32(x.indices[entry] * self.stride + output))

    def replace(self, value: Lanes, x: FeatureVector, output: int = 0) -> None:
        """z[output] = value x wherever x is not 0: a replacing trace."""
        if checking():
            x.check(output, self.outputs, self.size)
        for entry in range(x.active):
            if x.value(entry) != 0.0:
                self.set(x.indices[entry], value * x.value(entry), output)

    def dot(self, x: FeatureVector, output: int = 0) -> Lanes:
        """z[output] . x"""
        if checking():
            x.check(output, self.outputs, self.size)
        self.settle()
        total = 0.0
        for entry in range(x.active):
            total = fma(self.rows[x.indices[entry] * self.stride + output], x.value(entry), total)
        return self.scale[0] * total

    def get(self, feature: int, output: int = 0) -> Lanes:
        """z[output, feature]"""
        return self.rows[self._row(feature, output)] * self.scale[0]

    def set(self, feature: int, value: Lanes, output: int = 0) -> None:
        """z[output, feature] = value"""
        row = self._row(feature, output)
        self.rows[row] = value / self.scale[0]
        self.enlist(row)

    def _row(self, feature: int, output: int) -> np.uint32:
        if checking():
            check_index(output, self.outputs)
            check_index(feature, self.size)
        self.settle()
        return np.uint32(feature * self.stride + output)

    def is_brief(self) -> bool:
        """Whether it holds exactly one feature vector, so that a loop over it has a fixed length."""
        return self.brief[0] and self.count[0] > 0

    def length(self, brief: bool) -> int:
        return self.active if brief else int(self.count[0])

    def entry(self, position: int, brief: bool) -> tuple[np.uint32, Lanes]:
        """One of the first `length` entries: its row, and its value before scaling."""
        row = self.live[position]
        return row, self.rows[self.spare + position if brief else np.int64(row)]

    def listed(self) -> int:
        return self.length(self.is_brief())

    def item(self, position: int) -> tuple[int, Lanes]:
        row, value = self.entry(position, self.is_brief())
        return int(row), value * self.scale[0]

    def add_to(self, rows: Rows, step: Lanes, brief: bool) -> Lanes:
        """rows += step self.rows. Returns 0, or NaN if one of them is not finite."""
        return self.add_entries(rows, step, brief, 0)

    def add_entries(self, rows: Rows, step: Lanes, brief: bool, first: int) -> Lanes:
        nan_flag = 0.0
        for position in range(first, self.length(brief)):
            row, trace = self.entry(position, brief)
            rows[row] = value = fma(step, trace, rows[row])
            nan_flag = watch(nan_flag, value)
        return nan_flag

    def clear(self) -> None:
        if not self.brief[0]:
            for position in range(self.count[0]):
                self.rows[self.live[position]], self.is_live[self.live[position]] = 0.0, False
            self.scale[0], self.brief[0] = 1.0, True
        self.count[0] = 0

    def settle(self) -> None:
        """Move a brief trace's entries to their own rows."""
        if self.brief[0]:
            self.brief[0] = False
            for position in range(self.count[0]):
                row, value = self.entry(position, True)
                self.rows[row], self.is_live[row] = value, True

    def fold(self, due: Mask) -> None:
        factor = where(due, self.scale[0], 1.0)
        threshold = where(due, negligible(factor), by_precision(factor, 1e-300, 1e-37))
        self.scale[0] = where(due, 1.0, self.scale[0])
        kept = np.uint32(0)
        for position in range(self.count[0]):
            row = self.live[position]
            value = self.rows[row] * factor
            alive = abs(value) >= threshold
            self.rows[row] = where(alive, value, 0.0)
            self.live[kept] = row
            self.is_live[row] = any_lane(alive)
            kept = np.uint32(kept + any_lane(alive))
        self.count[0] = kept

    def enlist(self, row: np.uint32) -> None:
        if not self.is_live[row]:
            self.is_live[row] = True
            position = self.count[0]
            while self.sorted and position > 0 and self.live[np.uint32(position - 1)] > row:
                self.live[position] = self.live[np.uint32(position - 1)]
                position = np.uint32(position - 1)
            self.live[position] = row
            self.count[0] += 1
