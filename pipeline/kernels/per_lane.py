"""One width-1 object for each lane, for cells that do not share a trajectory.

Such cells touch different features at each step, so their weights cannot share SIMD rows. In
compiled code, calling a method of a `PerLane` calls it on each lane's own object, with that lane's
part of every argument, and gathers the results as lanes. So a rule's arithmetic stays in SIMD, and
the primitives beneath it are written once.

A parameter that is annotated `int` gets a whole number, and `Rows` arrive as a one-dimensional
array. A method whose first parameter is `lane` is called on that lane alone.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import CACHE_LINE, OneLane, Rows

T = TypeVar("T", bound=Struct)


class PerLane(Struct):
    """Lane k's object is `first`, with all of its arrays lying `offsets[k]` bytes further on.

    It shows the numbers of `first`, such as its size, and none of its arrays. Only the first
    `len(offsets)` of the `width` lanes are in use.
    """

    def __init__(
        self, first: Struct, offsets: Sequence[int], width: int, alive: Any = None
    ) -> None:
        """`alive` is whatever owns the other lanes' memory."""
        numbers = {k: value for k, value in vars(first).items() if isinstance(value, int | float)}
        vars(self).update(numbers, width=Constant(width))
        self._first, self._offsets, self._alive = first, np.array(offsets, np.int64), [alive]


def copies(first: T, count: int, width: int) -> T:
    """Each of `count` lanes gets a copy of the object's arrays."""
    places, size = {}, 0
    for _, _, array in _arrays(first):
        if array.ctypes.data not in places:  # a later view of the same array stays one
            places[array.ctypes.data] = size
            size += -(-array.nbytes // CACHE_LINE) * CACHE_LINE
    size |= CACHE_LINE  # an odd number of lines, so that lanes fall into different cache sets
    memory = Rows(count, size // 8).array.view(np.uint8)
    for owner, name, array in list(_arrays(first)):
        start = places[array.ctypes.data]
        moved = memory[:, start : start + array.nbytes]
        if array.any():
            moved[:] = array.reshape(-1).view(np.uint8)
        own, old = moved[0].view(array.dtype).reshape(array.shape), getattr(owner, name)
        setattr(owner, name, old.at(own) if isinstance(old, Rows) else own)
    return cast(T, PerLane(first, range(0, count * size, size), width, memory))


@contextlib.contextmanager
def changing(lanes: T) -> Iterator[T]:
    """Gives plain Python the first of some `copies`, and then makes the others equal to it."""
    if isinstance(lanes, PerLane):
        yield cast(T, lanes._first)
        lanes._alive[0][1:] = lanes._alive[0][0]
    else:
        yield lanes


def shared(one: T, count: int, width: int) -> T:
    """All lanes use the same object, so its methods must keep nothing between calls."""
    return cast(T, PerLane(one, [0] * count, width))


def _arrays(struct: Struct) -> Iterator[tuple[Struct, str, np.ndarray]]:
    for name, value in vars(struct).items():
        if isinstance(value, Struct):
            yield from _arrays(value)
        elif isinstance(value, np.ndarray | Rows) and not isinstance(value, OneLane):
            yield struct, name, value.array if isinstance(value, Rows) else value
