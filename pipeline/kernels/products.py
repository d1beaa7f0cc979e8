"""Products of small float32 matrices, with a row's neighbouring entries in SIMD lanes.

The undecorated functions are single instructions in compiled code; their bodies serve plain Python.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes, LaneValues, Rows
from pipeline.kernels.maths import fma

TILE_ROWS = 4
"""Rows of a product that are held in registers together."""
SQUARE = 8
"""The side of a block that is transposed in registers."""


def singles(count: int) -> np.ndarray:
    """Zeros in float32, which start at a cache line."""
    return Rows(count, 1, None, np.float32).array.ravel()


def single_lanes(width: int) -> Any:
    """Zeros in `width` lanes of float32. `load` takes such a value to say how many it reads."""
    return np.zeros(width, np.float32).view(LaneValues)


def width(values: Any) -> int:
    """How many lanes these are."""
    return len(values)


def load(array: np.ndarray, at: int, like: Any) -> Lanes:
    """As many entries from `at` on as `like` has lanes."""
    return array[at : at + width(like)].copy()  # type: ignore[return-value]


def store(array: np.ndarray, at: int, values: Any) -> None:
    array[at : at + len(values)] = values


def total(values: Any) -> float:
    """The sum of the lanes."""
    return float(values.sum())


def transpose_square(
    out: np.ndarray, to: int, out_down: int, source: np.ndarray, start: int, source_down: int
) -> None:
    """Copy a block of `SQUARE` rows and columns, turned. Each side has its start and its rows' gap."""
    row, column = np.indices((SQUARE, SQUARE))
    out[to + column * out_down + row] = source[start + row * source_down + column]


class View(NamedTuple):
    """A matrix whose entry (i, j) is array[first + i down + j across]."""

    array: np.ndarray
    first: int
    down: int
    across: int


@compiled
def transposed(view: View) -> View:
    return View(view.array, view.first, view.across, view.down)


@compiled
def _entry(view: View, row: int, column: int) -> float:
    return view.array[np.uint64(view.first + row * view.down + column * view.across)]


@compiled
def _read(view: View, row: int, column: int, like: Any) -> Lanes:
    return load(view.array, view.first + row * view.down + column, like)


@compiled
def _write(view: View, row: int, column: int, values: Lanes) -> None:
    store(view.array, view.first + row * view.down + column, values)


@compiled
def multiply(
    out: View, a: View, b: View, keep: float, start: View, shape: tuple[int, int, int], like: Any
) -> None:
    """out = a b + keep start, where `shape` is the rows of a, the rows of b, and the columns of b.

    Each entry is summed in order, so its bits do not depend on the other rows. `like` is two
    values of lanes, whose widths divide the columns: for a tile of rows, and for a row by itself.
    Only `a` may have gaps between the entries of a row.
    """
    (rows, depth, columns), (tile, line) = shape, like
    tiled = rows - rows % TILE_ROWS
    for i in range(0, tiled, TILE_ROWS):
        for j in range(0, columns, width(tile)):
            first, second = keep * _read(start, i, j, tile), keep * _read(start, i + 1, j, tile)
            third, fourth = keep * _read(start, i + 2, j, tile), keep * _read(start, i + 3, j, tile)
            for k in range(depth):
                right = _read(b, k, j, tile)
                first = fma(_entry(a, i, k), right, first)
                second = fma(_entry(a, i + 1, k), right, second)
                third = fma(_entry(a, i + 2, k), right, third)
                fourth = fma(_entry(a, i + 3, k), right, fourth)
            _write(out, i, j, first)
            _write(out, i + 1, j, second)
            _write(out, i + 2, j, third)
            _write(out, i + 3, j, fourth)
    for i in range(tiled, rows):
        for j in range(0, columns, width(line)):
            only = keep * _read(start, i, j, line)
            for k in range(depth):
                only = fma(_entry(a, i, k), _read(b, k, j, line), only)
            _write(out, i, j, only)


@compiled
def multiply_transposed(
    out: View, a: View, b: View, shape: tuple[int, int, int], like: Any
) -> None:
    """out = a b^T, where `shape` is the rows of a, its columns, and the rows of b.

    For a few rows, this is quicker than transposing b.
    """
    rows, depth, columns = shape
    for i in range(rows):
        for j in range(columns):
            products = _read(a, i, 0, like) * _read(b, j, 0, like)
            for k in range(width(like), depth, width(like)):
                products = fma(_read(a, i, k, like), _read(b, j, k, like), products)
            out.array[np.uint64(out.first + i * out.down + j)] = total(products)


@compiled
def transpose(out: View, source: View, rows: int, columns: int) -> None:
    """out = source^T, for a source with so many rows, and a multiple of `SQUARE` columns."""
    squared = rows - rows % SQUARE
    for i in range(0, squared, SQUARE):
        for j in range(0, columns, SQUARE):
            to, start = out.first + j * out.down + i, source.first + i * source.down + j
            transpose_square(out.array, to, out.down, source.array, start, source.down)
    for i in range(squared, rows):
        for j in range(columns):
            out.array[np.uint64(out.first + j * out.down + i)] = _entry(source, i, j)
