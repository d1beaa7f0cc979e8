"""Feature vectors, held as their active entries."""

from typing import Any, Self

import numpy as np

from pipeline.kernels.bounds import check_index, checking, refuse
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import sqrt

WORDS = 8
"""Indices that one SIMD instruction handles."""

NO_INDEX, NO_VALUE = 0x9E3779B9, float(np.finfo(float).min)
"""What an entry holds until a user's `encode` writes it."""

SKIPPED = "`encode` did not write entry {}; it must write all `active` entries, every time"
NO_VALUE_GIVEN = "`encode` gave entry {} no value; use `x.put(entry, index, value)`"
REPEATED = "`encode` wrote index {} twice; the indices must be distinct"
NOT_BINARY = "entry {} was given a value other than 1; set `binary = False` in the class"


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


class Vector(Struct):
    """What features, traces and weights have in common: a list of the entries that may not be 0."""

    size: int
    outputs = 1

    def listed(self) -> int:
        """How long the list is."""
        raise NotImplementedError

    def item(self, position: int) -> tuple[int, Lanes]:
        """An entry's index and its value."""
        raise NotImplementedError

    def squared_norm(self) -> Lanes:
        total = 0.0
        for position in range(self.listed()):
            value = self.item(position)[1]
            total += value * value
        return total

    def norm(self) -> Lanes:
        """The Euclidean length, over all outputs."""
        return sqrt(self.squared_norm())

    def l1_norm(self) -> Lanes:
        """The sum of the entries' absolute values, over all outputs."""
        total = 0.0
        for position in range(self.listed()):
            total += abs(self.item(position)[1])
        return total


class FeatureVector(Vector):
    """A vector of `size` entries that is 0 except at `indices`, which are distinct.

    There it is `value(entry)`, which is 1 unless this is a `RealFeatureVector`.
    `ascending` says that the indices are always written in order.
    """

    def __init__(self, active: int, size: int, ascending: bool = False) -> None:
        self.active, self.size, self.ascending = Constant(active), size, Constant(ascending)
        self.words = np.zeros(in_words(active), np.uint32)
        self.indices = self.words[:active].view(_Indices)
        self.indices.limit = size
        self.scratch = np.zeros(1 + 4 * active, np.uint32)
        """How many calls of `encode` are under way, and then a hash table of the indices."""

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
            if value != 1.0:
                refuse(NOT_BINARY, entry)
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

    def listed(self) -> int:
        return self.active

    def item(self, position: int) -> tuple[int, Lanes]:
        return int(self.indices[position]), self.value(position)

    def check(self, output: int, outputs: int, size: int) -> None:
        """That this vector fits one of `outputs` blocks of `size` entries."""
        check_index(output, outputs)
        if self.size > size:
            for entry in range(self.active):
                check_index(self.indices[entry], size)

    def begin_encoding(self) -> None:
        """Mark all entries as unwritten, unless this `encode` was called by another."""
        if self.scratch[0] == 0:
            for entry in range(self.active):
                self.erase(entry)
        self.scratch[0] += 1

    def erase(self, entry: int) -> None:
        self.words[entry] = NO_INDEX

    def end_encoding(self) -> None:
        """Refuse a vector with an entry that is unwritten, out of range or repeated."""
        self.scratch[0] -= 1
        if self.scratch[0] > 0:
            return
        in_order = True
        for entry in range(self.active):
            if self.words[entry] == NO_INDEX:
                refuse(SKIPPED, entry)
            if self.value(entry) == NO_VALUE:
                refuse(NO_VALUE_GIVEN, entry)
            check_index(int(np.int32(self.words[entry])), self.size)
            in_order &= entry == 0 or self.words[entry - 1] < self.words[entry]
        if not in_order:
            self.check_distinct()

    def check_distinct(self) -> None:
        slots = 4 * self.active
        for slot in range(1, slots + 1):
            self.scratch[slot] = NO_INDEX
        for entry in range(self.active):
            index = self.words[entry]
            slot = 1 + (int(index) * 40503 >> 4) % slots
            while self.scratch[slot] != NO_INDEX:
                if self.scratch[slot] == index:
                    refuse(REPEATED, index)
                slot = slot % slots + 1
            self.scratch[slot] = index


class RealFeatureVector(FeatureVector):
    """A feature vector that holds `values` at `indices`."""

    def __init__(self, active: int, size: int, ascending: bool = False) -> None:
        super().__init__(active, size, ascending)
        self.values = np.zeros(active)

    def value(self, entry: int) -> float:
        return self.values[entry]

    def put(self, entry: int, index: int, value: float = 1.0) -> None:
        if checking():
            check_index(index, self.size)
        self.indices[entry], self.values[entry] = index, value

    def erase(self, entry: int) -> None:
        self.words[entry], self.values[entry] = NO_INDEX, NO_VALUE

    def assign(self, other: Self) -> None:
        for entry in range(self.active):
            self.indices[entry], self.values[entry] = other.indices[entry], other.values[entry]
