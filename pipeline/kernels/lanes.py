"""Lanes: many settings, or many episodes, computed side by side in SIMD registers.

In compiled code a `Lanes` value has the arithmetic and comparisons of a float, lane by lane, so
a rule is written once for any width. With a width of 1 it is a plain float. Nothing is
reassociated, so a lane's bits depend neither on the width nor on its neighbours.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from pipeline.kernels.bounds import check_index

Lanes: TypeAlias = float
Mask: TypeAlias = bool

_CACHE_LINE = 64


class LaneValues(np.ndarray):
    """Lanes outside compiled code."""


def lanes(values: Any) -> Lanes:
    """One lane for each of the values."""
    array = np.array(values, np.float64)
    result: Any = array.view(LaneValues) if array.size > 1 else array.ravel()[0]
    return result


class Rows:
    """Zeroed storage. In compiled code `rows[i]` is lanes and `rows[i, lane]` is one float.

    `lane` may run past the width, on into the following rows. With `fields`, each entry is a
    tuple of that length. Only users' indices are checked.
    """

    def __init__(self, count: int, width: int, fields: int | None = None) -> None:
        self.count, self.width, self.fields = count, width, fields
        shape = (count, width) if fields is None else (fields, count, width)
        raw = np.zeros(8 * math.prod(shape) + _CACHE_LINE, np.uint8)
        start = -raw.ctypes.data % _CACHE_LINE
        self.address = raw.ctypes.data + start
        self.array = raw[start : start + 8 * math.prod(shape)].view(np.float64).reshape(shape)
        self._flat = self.array.reshape(*shape[:-2], count * width)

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
