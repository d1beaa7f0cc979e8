"""What a rule named with `metric`, gathered into columns with a row for each step or window."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]
Consumer = Callable[[int, Columns], object]
"""Is given the number of earlier steps, and the columns of the next few."""


class Table:
    """Turns a log of calls into columns. A call with an empty name ends a step, with its reward."""

    def __init__(self, consume: Consumer) -> None:
        self.consume, self.steps = consume, 0

    def add(self, names: list[str], numbers: np.ndarray, values: np.ndarray) -> None:
        """Takes what `MetricLog.take` gives."""
        if not names:
            return
        ends = np.flatnonzero(numbers == names.index(""))
        columns = {"reward": values[ends]}
        for number, column in _columns(numbers, values, ends):
            name, copy = names[number], 1
            while name in columns or name == "step":
                name = f"{names[number]}_{(copy := copy + 1)}"
            if name:
                columns[name] = column
                limits.check("metrics in a step", len(columns))
        self.consume(self.steps, columns)
        self.steps += len(ends)


def _columns(
    numbers: np.ndarray, values: np.ndarray, ends: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """A column for each name's first call in a step, another for its second, and so on."""
    calls = ends[0] + 1
    if len(numbers) == calls * len(ends) and (numbers[calls:] == numbers[:-calls]).all():
        yield from zip(numbers[:calls], values.reshape(-1, calls).T, strict=True)
        return
    for number in numbers[np.sort(np.unique(numbers, return_index=True)[1])]:
        left = np.flatnonzero(numbers == number)
        while len(left):
            rows = ends.searchsorted(left)
            first = np.diff(rows, prepend=-1) > 0
            column = np.full(len(ends), np.nan)
            column[rows[first]], left = values[left[first]], left[~first]
            yield number, column


def even_edges(steps: int, every: int, start: int, stop: int | None) -> np.ndarray:
    """The edges of windows of `every` steps over [start:stop] of a run."""
    for name, value, least in ("every", every, 1), ("start", start, 0), ("stop", stop or 0, 0):
        if not isinstance(value, int | np.integer) or value < least:
            raise UserError(f"{name} is {value!r}; give a whole number from {least}")
    kept = range(steps)[start:stop:every]
    try:
        limits.check("rows of metrics", len(kept))
    except UserError as error:
        raise UserError(f"{error}. Pass `every` for means, or `start` and `stop`") from None
    return np.r_[np.arange(kept.start, kept.stop, every), kept.stop]


class Windows:
    """Summarises the steps between neighbouring `edges`, so that memory follows their number alone.

    Window k holds steps edges[k] + 1 to edges[k + 1], counted from 1. NaN is left out.
    """

    def __init__(self, edges: np.ndarray, magnitudes: bool = False) -> None:
        self.edges, self.magnitudes, self.steps = edges, magnitudes, 0
        self._totals: dict[str, np.ndarray] = {}

    def __call__(self, done: int, columns: Columns) -> None:
        self.steps = done + len(columns["reward"])
        first = max(int(self.edges.searchsorted(done, "right")) - 1, 0)
        edges = self.edges[first : self.edges.searchsorted(self.steps) + 1]
        edges = edges.clip(done, self.steps) - done
        for name, column in columns.items():
            if name not in self._totals:
                self._totals[name] = np.zeros((3, len(self.edges) - 1))
            own, starts = column[edges[0] : edges[-1]], edges[:-1] - edges[0]
            if len(own):
                known = ~np.isnan(own)
                own = np.where(known, np.abs(own) if self.magnitudes else own, 0.0)
                counts, sums, peaks = self._totals[name][:, first : first + len(starts)]
                counts += np.add.reduceat(known, starts, dtype=float)
                with np.errstate(over="ignore", invalid="ignore"):
                    sums += np.add.reduceat(own * own if self.magnitudes else own, starts)
                if self.magnitudes:
                    np.maximum(peaks, np.maximum.reduceat(own, starts), out=peaks)

    @property
    def means(self) -> Columns:
        """With `magnitudes`, the root mean square. NaN where there is no value."""
        with np.errstate(invalid="ignore"):
            means = {name: sums / counts for name, (counts, sums, _) in self._totals.items()}
        return {name: np.sqrt(own) for name, own in means.items()} if self.magnitudes else means

    @property
    def peaks(self) -> Columns:
        """With `magnitudes`, the greatest size in each window."""
        totals = self._totals.items()
        return {name: np.where(counts > 0, peaks, np.nan) for name, (counts, _, peaks) in totals}

    def frame(self) -> "pd.DataFrame":
        """The means of the windows that the run reached, with the last `step` of each."""
        import pandas as pd

        rows = slice(int(self.edges[:-1].searchsorted(self.steps)))
        means = {name: column[rows] for name, column in self.means.items()}
        return pd.DataFrame({"step": np.minimum(self.edges[1:][rows], self.steps)} | means)
