"""Feature vectors, held as their active entries."""

from typing import Any, Self

import numpy as np

from pipeline.kernels.bounds import check_index, checking
from pipeline.kernels.compiled import Constant, Struct

WORDS = 8
"""Indices that one SIMD instruction handles."""


def in_words(count: int) -> int:
    """`count`, rounded up to a multiple of `WORDS`."""
    return -(-count // WORDS) * WORDS


def combine(
    out: np.ndarray, at: int, keep: bool, source: np.ndarray, start: int, scale: int, shift: int
) -> None:
    """Set `WORDS` entries of `out` to scale * source + shift, added to themselves if `keep`.

    Both arrays are uint32. In compiled code this is a few instructions, and is never checked.
    """
    part = np.asarray(out)[at : at + WORDS]
    part[:] = part * keep + np.asarray(source)[start : start + WORDS] * int(scale) + int(shift)


class _Indices(np.ndarray):
    """Checks what plain Python assigns to it, as compiled code does for users' features."""

    limit = 2**32

    def __setitem__(self, entry: Any, value: Any) -> None:
        for index in np.ravel(value).tolist():
            check_index(int(index), self.limit)
        super().__setitem__(entry, value)


class Binary(Struct):
    """A vector of `size` entries that is 1 at `indices`, which are distinct, and 0 elsewhere.

    `ascending` says that the indices are always written in order.
    """

    def __init__(self, active: int, size: int, ascending: bool = False) -> None:
        self.active, self.size, self.ascending = Constant(active), size, Constant(ascending)
        self.words = np.zeros(in_words(active), np.uint32)
        self.indices = self.words[:active].view(_Indices)
        self.indices.limit = size

    def index(self, entry: int) -> int:
        """The feature of one of the `active` entries. Unlike `indices`, this works on lanes."""
        if checking():
            check_index(entry, self.active)
        return self.indices[entry]

    def value(self, entry: int) -> float:
        return 1.0

    def put(self, entry: int, index: int, value: float = 1.0) -> None:
        """Make `index` an active entry. Unlike an assignment to `indices`, this works on lanes."""
        if checking():
            check_index(index, self.size)
        self.indices[entry] = index

    def add_indices(self, table: np.ndarray, row: int, keep: bool) -> None:
        """Set the indices to a row of a table, or with `keep` add it to them.

        The table is flat uint32, with rows as long as `words`.
        """
        length = -(-self.active // WORDS) * WORDS
        if checking():
            check_index(row, len(table) // length)
        for first in range(0, length, WORDS):
            combine(self.words, first, keep, table, row * length + first, 1, 0)

    def assign(self, other: Self) -> None:
        check_index(self.active - 1, other.active)
        for first in range(0, self.active, WORDS):
            combine(self.words, first, False, other.words, first, 1, 0)

    def squared_norm(self) -> float:
        total = 0.0
        for entry in range(self.active):
            total += self.value(entry) * self.value(entry)
        return total

    def check(self, output: int, outputs: int, size: int) -> None:
        """That this vector fits one of `outputs` blocks of `size` entries."""
        check_index(output, outputs)
        if self.size > size:
            for entry in range(self.active):
                check_index(self.indices[entry], size)


class Real(Binary):
    """A vector that holds `values` at `indices`."""

    def __init__(self, active: int, size: int, ascending: bool = False) -> None:
        super().__init__(active, size, ascending)
        self.values = np.zeros(active)

    def value(self, entry: int) -> float:
        return self.values[entry]

    def put(self, entry: int, index: int, value: float = 1.0) -> None:
        if checking():
            check_index(index, self.size)
        self.indices[entry], self.values[entry] = index, value

    def assign(self, other: Self) -> None:
        for entry in range(self.active):
            self.indices[entry], self.values[entry] = other.indices[entry], other.values[entry]
