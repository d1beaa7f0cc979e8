"""JSON lines, with an object for each step or batch of steps; or one JSON array of such objects."""

import io
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import ENDS, FLAGS
from pipeline.experience.formats.table import Batch, Fields, Table

BATCH_ROWS = 2000
OBJECT = "(the number of its batch)"


class JsonTable(Table):
    """An object within a row gives a column for each of its keys, such as `info.propensity`.

    Where the reward is a list, as in RLlib's files, an object holds several steps.
    """

    def __init__(self, place: str, opener: Callable[[], IO[bytes]]) -> None:
        self.place, self.opener, self.unit = place, opener, "line"
        self.lengths: dict[str, set[int]] = defaultdict(set)
        """For each name, the lengths of its lists, and -1 if it has a single value."""
        self.objects, self.batched = 0, False
        for _, row in self._rows():
            self.objects += 1
            for name, value in row.items():
                self.lengths[name].add(len(value) if isinstance(value, list) else -1)
        self.names = list(self.lengths)

    def completed(self, fields: Fields) -> Fields:
        """Without flags or ids, each of several batches is an episode."""
        rewards, actions = (self.lengths[fields[field][0]] for field in ("reward", "action"))
        flags = [self.lengths[fields[field][0]] for field in ENDS if field in fields]
        # A few rewards in every object, beside flags that are no lists, may be one step's vector.
        vector = len(rewards) == 1 and self.objects > 1 and rewards not in flags
        self.batched = max(rewards) > 1 and rewards == actions and not vector
        numbered = self.batched and not flags and self.objects > 1
        return fields | {"episode": [OBJECT]} if numbered else fields

    def _steps(self, fields: Fields) -> Iterator[tuple[int, dict[str, Any]]]:
        """The rows that the batches hold. An observation beyond the last action gets its own."""
        named = {name: field for field, names in fields.items() for name in names}
        for number, row in self._rows():
            row[OBJECT], count = number, len(row.get(fields["reward"][0], ()))
            columns = {}
            for name, field in named.items():
                cell = row.get(name)
                if not isinstance(cell, list) and field in ("episode", "env"):
                    cell = [cell] * (count + 1)
                elif not isinstance(cell, list) and field in FLAGS and count:
                    cell = [False] * (count - 1) + [cell]
                elif not isinstance(cell, list) or not (
                    count <= len(cell) <= count + (field == "observation")
                ):
                    raise UserError(
                        f"{self.where(number)}: {name} is {cell!r:.60}; in a batch of {count} "
                        "rewards, it must be a list with an entry for each. Have RLlib write "
                        "its batches with `output_compress_columns=[]`"
                    )
                elif field in ("episode", "env"):
                    cell = cell + cell[-1:]
                columns[name] = cell
            for t in range(max((len(columns[n]) for n in fields["observation"]), default=count)):
                yield number, {name: cell[t] for name, cell in columns.items() if t < len(cell)}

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
        rows = self._steps(fields) if self.batched else self._rows()
        while some := list(itertools.islice(rows, BATCH_ROWS)):
            found = {
                field: [np.fromiter((row.get(name) for _, row in some), object) for name in names]
                for field, names in fields.items()
            }
            yield Batch(found, np.array([number for number, _ in some]))
