"""The table of a learner's cells that ran, which points into its shards."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

PLACE = np.dtype([("shard", "<i4"), ("row", "<i4")])
"""`shard` indexes one of the manifest's lists, or is -1."""


def cell_dtype(objectives: Iterable[str]) -> np.dtype:
    """`full` is false for a cell that a race only evaluated lightly."""
    fields = [("setting", "<i4"), ("run", "<i4"), ("diverged_at", "<i8"), ("full", "?")]
    places = [(name, PLACE) for name in ("weights", *objectives)]
    return np.dtype([*fields, *places], align=True)


def by_shard(places: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each shard that holds some of the places: its number, their positions, and their rows."""
    order = np.argsort(places["shard"], kind="stable")
    numbers, starts = np.unique(places["shard"][order], return_index=True)
    for number, members in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
        if number >= 0:
            yield number, members, places["row"][members]


class Gathered:
    """A field of evaluation shards as an array (settings, runs, checkpoints[, episodes]).

    Only what is indexed is read. It is NaN for whatever did not run or was not evaluated.
    """

    dtype = np.dtype(np.float64)

    def __init__(
        self,
        cells: np.ndarray,
        shape: tuple[int, ...],
        objective: str,
        field: str,
        open_shard: Callable[[int], np.ndarray],
        steps: np.ndarray,
        light: tuple[Any, int] | None,
    ) -> None:
        """`light` is the steps and the number of samples of a light evaluation."""
        self.cells, self.shape, self.objective, self.field = cells, shape, objective, field
        self.open_shard, self.steps, self.light = open_shard, steps, light
        self.numbers = np.full(shape[:2], -1, np.int32)
        self.numbers[cells["setting"], cells["run"]] = np.arange(len(cells))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        index = index if isinstance(index, tuple) else (index,)
        if any(item is Ellipsis or item is None for item in index[:2]):
            raise IndexError("index settings and runs first, as in returns[3, :, -1]")
        leading = (
            1 if index and np.ndim(index[0]) == 2 and np.asarray(index[0]).dtype == bool else 2
        )
        numbers = np.asarray(self.numbers[index[:leading]])
        wanted = np.flatnonzero(numbers.ravel() >= 0)
        cells = self.cells[numbers.ravel()[wanted]]
        out = np.full((numbers.size, *self.shape[2:]), np.nan)
        for number, members, rows in by_shard(cells[self.objective]):
            shard = self.open_shard(number)
            full = cells["full"][members]
            if full.any():
                out[wanted[members[full]]] = shard[self.field][rows[full]]
            if self.light and not full.all():
                values = light_part(shard, self.field, rows[~full], *self.light)
                where: Any = np.ix_(
                    wanted[members[~full]], np.searchsorted(self.steps, self.light[0])
                )
                out[(*where, *map(slice, values.shape[2:]))] = values
        rest = (slice(None),) * numbers.ndim + index[leading:]
        return out.reshape(*numbers.shape, *self.shape[2:])[rest]

    def __repr__(self) -> str:
        return f"<{self.objective} {self.field} {self.shape}: index it, or call np.asarray>"


def light_part(
    shard: np.ndarray, field: str, rows: np.ndarray, steps: Any, samples: int
) -> np.ndarray:
    """What a light evaluation gives, taken from a shard that may hold a full one."""
    values = shard[field][rows][:, np.searchsorted(shard["steps"][0], steps)]
    # A diagnostic sums up all of a checkpoint's samples, so it has no part that both kinds share.
    return values[..., :samples] if field == "returns" else np.full_like(values, np.nan)
