"""What the reader of a format provides."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

BATCH_CELLS = 200_000
ONE_STEP_A_ROW = "If a row holds a whole episode or batch, give each step a row of its own"

Fields = dict[str, list[str]]
"""The names of the columns that hold each field of a transition."""


def nesting(name: str) -> list[str]:
    """The keys that lead to a field of a Parquet struct, a JSON object or an HDF5 group."""
    return re.split("[./]", name)


class Expected(NamedTuple):
    """The columns that a reader is after, by which a text file's header is told from its titles."""

    needed: tuple[str, ...]
    meaning: Callable[[str], str | None]
    """What a column of this name would hold, or None if the name is not known."""


class Batch(NamedTuple):
    """Some rows, as the file holds them."""

    columns: dict[str, list[Any]]
    """For each field, a NumPy or Arrow array (rows, ...) from each of its columns."""
    numbers: range | np.ndarray
    """What `Table.where` knows each row by."""


class Table:
    """Named columns, read a bounded number of rows at a time."""

    place: str
    names: list[str]
    separator = ""
    """Between the cells of a text file."""
    autoreset: str | None = None
    """Where the format itself settles it."""

    def completed(self, fields: Fields) -> Fields:
        """These fields, and any more that the file's layout gives, such as episodes' ids."""
        return fields

    def key_paths(self, names: list[str]) -> list[list[str | int]]:
        """For these columns of an observation, the keys that lead to each within a dict."""
        paths: list[list[Any]] = [nesting(name) for name in names]
        nested = len({path[0] for path in paths}) == 1 and all(path[1:] for path in paths)
        return [path[1:] for path in paths] if nested else [[name] for name in names]

    def batches(self, fields: Fields) -> Iterator[Batch]:
        raise NotImplementedError

    def where(self, number: int) -> str:
        """For messages."""
        return f"{self.place}, row {number}"
