"""Lanes: many settings, or many episodes, computed side by side in SIMD registers.

In compiled code a `Lanes` value has the arithmetic and comparisons of a float, lane by lane, so
a rule is written once for any width. With a width of 1 it is a plain float. Nothing is
reassociated, so a lane's bits depend neither on the width nor on its neighbours.

What is read from `Rows` of float32 is in single precision, and so is all arithmetic that involves
it: the other operand is rounded first. That too is the same at every width.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from pipeline.kernels.bounds import check_index

Lanes: TypeAlias = float
Mask: TypeAlias = bool

CACHE_LINE = 64
SPAN = 8


class LaneValues(np.ndarray):
    """Lanes outside compiled code."""


def lanes(values: Any) -> Lanes:
    """One lane for each of the values."""
    array = np.array(values, np.float64)
    result: Any = array.view(LaneValues) if array.size > 1 else array.ravel()[0]
    return result


def padded(outputs: int, width: int) -> int:
    """The rows that a feature takes. A single lane's outputs are loaded in fours."""
    return -(-outputs // 4) * 4 if width == 1 and outputs > 2 else outputs


class Rows:
    """Zeroed storage. In compiled code `rows[i]` is lanes and `rows[i, lane]` is one float.

    An index that is itself lanes reads each lane from its own row.
    `lane` may run past the width, on into the following rows. With `fields`, each entry is a
    tuple of that length. Only users' indices are checked.
    """

    def __init__(
        self, count: int, width: int, fields: int | None = None, dtype: Any = np.float64
    ) -> None:
        shape = (count, width) if fields is None else (fields, count, width)
        size = np.dtype(dtype).itemsize * math.prod(shape)
        raw = np.zeros(size + CACHE_LINE, np.uint8)
        start = -raw.ctypes.data % CACHE_LINE
        self._take(raw[start : start + size].view(dtype).reshape(shape))

    def _take(self, array: np.ndarray) -> None:
        *fields, self.count, self.width = array.shape
        self.fields, self.single = fields[0] if fields else None, array.itemsize == 4
        self.array, self.address = array, array.ctypes.data
        self._flat = array.reshape(*fields, self.count * self.width)

    def zeros(self, count: int) -> "Rows":
        """New rows of this width and precision."""
        return Rows(count, self.width, None, self.array.dtype)

    def at(self, array: np.ndarray) -> "Rows":
        """Rows over a contiguous array ([fields,] count, width)."""
        other = object.__new__(type(self))
        other._take(array)
        return other

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: Any) -> Any:
        """In plain Python, `rows[i]` is the first lane's."""
        entry = self._flat[..., self._place(index)]
        return entry[()] if self.fields is None else tuple(entry)

    def __setitem__(self, index: Any, value: Any) -> None:
        first = self._place(index)
        lanes = slice(first, first + (1 if isinstance(index, tuple) else self.width))
        self._flat.T[lanes] = value

    def _place(self, index: Any) -> int:
        row, lane = index if isinstance(index, tuple) else (index, 0)
        check_index(row, self.count)
        return int(row) * self.width + int(lane)


def prefetch(array: np.ndarray, at: int) -> None:
    """In compiled code, start to fetch an entry of a contiguous array, counted flat, into the cache."""


def as_tuple(rows: Rows) -> Rows:
    """A view whose entry 0 is a tuple of all the rows."""
    return rows.at(rows.array[:, None])


def spans(rows: Rows) -> Rows:
    """Rows of width 1, seen as fewer rows of `SPAN` lanes."""
    return rows.at(rows.array[: len(rows) // SPAN * SPAN].reshape(-1, SPAN))


class OneLane(Rows):
    """The first lane of a single row. Inside a `PerLane`, it is each object's own lane."""

    def __init__(self, row: Rows) -> None:
        self._take(row.array[:, :1])
