"""JSON lines, with an object for each row; or one JSON array of such objects."""

import io
import itertools
import json
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.table import Batch, Fields, Table

BATCH_ROWS = 2000


class JsonTable(Table):
    """An object within a row gives a column for each of its keys, such as `info.propensity`."""

    def __init__(self, place: str, opener: Callable[[], IO[bytes]]) -> None:
        self.place, self.opener, self.unit = place, opener, "line"
        self.names = list({name: None for _, row in self._rows() for name in row})

    def _rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        most = limits.LIMITS["characters in one JSON value"]
        with io.TextIOWrapper(self.opener(), "utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(most + 1), ""), 1):
                if line.lstrip().startswith("["):
                    self.unit, rows = "row", self._parsed(line + file.read(most), number)
                    yield from ((n, self._flat(row, n)) for n, row in enumerate(rows))
                elif line.strip():
                    yield number, self._flat(self._parsed(line.rstrip(), number), number)

    def _parsed(self, text: str, line: int) -> Any:
        limits.check("characters in one JSON value", len(text))
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{self.place}, line {line + error.lineno - 1}: {error.msg} at character "
                f"{error.colno}; write one JSON object on each line, or one array of objects"
            ) from None

    def _flat(self, row: Any, number: int, prefix: str = "") -> dict[str, Any]:
        if not isinstance(row, dict):
            raise UserError(f"{self.where(number)} is {row!r:.60}; it must be a JSON object")
        flat: dict[str, Any] = {}
        for key, value in row.items():
            if isinstance(value, dict):
                flat |= self._flat(value, number, f"{prefix}{key}.")
            elif value is not None:
                flat[prefix + key] = value
        return flat

    def where(self, number: int) -> str:
        return f"{self.place}, {self.unit} {number}"

    def batches(self, fields: Fields) -> Iterator[Batch]:
        rows = self._rows()
        while some := list(itertools.islice(rows, BATCH_ROWS)):
            found = {
                field: [np.fromiter((row.get(name) for _, row in some), object) for name in names]
                for field, names in fields.items()
            }
            yield Batch(found, np.array([number for number, _ in some]))
