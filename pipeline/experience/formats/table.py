"""What the reader of a format provides."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

BATCH_CELLS = 200_000

Fields = dict[str, list[str]]
"""The names of the columns that hold each field of a transition."""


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

    def batches(self, fields: Fields) -> Iterator[Batch]:
        raise NotImplementedError

    def where(self, number: int) -> str:
        """For messages."""
        return f"{self.place}, row {number}"
