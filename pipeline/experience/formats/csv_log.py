"""CSV logs, as people and spreadsheets save them. Arrow parses all but the header."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.formats.table import Batch, Expected, Fields, Table

TITLE_LINES = 100
LONGEST_LINE = 2**22
BLOCK_BYTES = 2**20
SEPARATORS = ",;\t| "
COMMENTS = ("#", "```")


class CsvTable(Table):
    def __init__(self, place: str, opener: Callable[[], IO[bytes]], expected: Expected) -> None:
        self.place, self.opener = place, opener
        with self._lines() as lines:
            top = list(itertools.islice(lines, TITLE_LINES + 1))
        self.skipped, self.separator = self._header(top, expected)
        # numpy.savetxt writes "# " before the header.
        header = _split(top[self.skipped - 1].removeprefix("# "), self.separator)
        while not header[-1]:
            header.pop()
        self.names = header
        # Spreadsheets pad every row to one width, which may exceed the header's.
        below = (_split(line, self.separator) for line in top[self.skipped :])
        first = next((cells for cells in below if not self._passed_over(cells)), header)
        self.width = len(header) if any(first[len(header) :]) else max(len(first), len(header))
        self.block = max(BLOCK_BYTES, 8 * sum(map(len, top[: self.skipped + 2])))

    def _header(self, top: list[str], expected: Expected) -> tuple[int, str]:
        """The line and separator that give the most known names, or else the most columns."""
        best, found = (0, 1), None
        for number, line in enumerate(top[:TITLE_LINES], 1):
            for separator in filter(line.__contains__, SEPARATORS * ("\0" not in line)):
                cells = _split(line.removeprefix("# "), separator)
                # Spaces also part the words of a title, so the next line must be as wide.
                if separator == " " and len(cells) != len(_split("".join(top[number:][:1]), " ")):
                    continue
                words = [cell for cell in cells if re.match(r"[#\s]*[^\W\d]|_", cell)]
                count = len(set(map(expected.meaning, words[:20] + words[-20:])) - {None})
                if (
                    score := (count * (count > 1), len(words) * (2 * len(words) > len(cells)))
                ) > best:
                    best, found = score, (number, separator)
            sure = best[0] >= len(expected.needed) and not line.startswith(COMMENTS)
            if found and sure and found[1] != " ":
                break
        if not found:
            raise UserError(
                f"{self.place}: found no header in the first {TITLE_LINES} lines. Save the log as "
                f"UTF-8 CSV, with a first line that names the columns: {', '.join(expected.needed)}, ..."
            )
        return found

    @contextlib.contextmanager
    def _lines(self) -> Iterator[Iterator[str]]:
        def bounded() -> Iterator[str]:
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise UserError(
                        f"{self.place} has a line past the limit of {LONGEST_LINE:,} characters"
                    )
                yield line.strip(" \n") + "\n"

        with io.TextIOWrapper(self.opener(), "utf-8-sig", "replace") as file:
            yield bounded()

    def _passed_over(self, cells: list[str]) -> bool:
        """A full row that begins with "#" is no comment: spreadsheets write #N/A and ####."""
        short = len(cells) != len(self.names) or not any(cells[1:])
        return not any(cells) or (cells[0].startswith(COMMENTS) and short)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, after the line that it ends on. Only errors need these."""
        with self._lines() as lines:
            below = itertools.islice(lines, self.skipped, None)
            reader = csv.reader(below, delimiter=self.separator, skipinitialspace=True)
            for cells in reader:
                yield self.skipped + reader.line_num, [cell.strip() for cell in cells]

    def where(self, number: int) -> str:
        full = (line for line, cells in self._records() if len(cells) == self.width)
        with contextlib.suppress(csv.Error, StopIteration):
            return f"{self.place}, line {next(itertools.islice(full, number, None))}"
        return super().where(number)

    def batches(self, fields: Fields) -> Iterator[Batch]:
        import pyarrow.compute as pc

        at = {name: self.names.index(name) for names in fields.values() for name in names}
        done = 0
        for block in self._blocks(sorted({0, *at.values(), self.width - 1})):
            numbers: Any = range(done, done := done + len(block))
            # A quote that is never closed would swallow the rows after it.
            row = rf"[\r\n]([^\r\n{self.separator}]*[{self.separator}]){{{self.width - 1}}}"
            if (
                lost := pc.index(pc.match_substring_regex(block.columns[-1], row), True)
            ).as_py() >= 0:
                raise UserError(f"{self.where(numbers[lost.as_py()])}: check the quotes above it")
            blank = np.ones(len(block), bool)
            for position in sorted(set(at.values()) - {0}):
                if blank.any():
                    blank &= np.asarray(pc.match_substring_regex(block[str(position)], r"^\s*$"))
            if blank.any():
                blank &= np.asarray(pc.match_substring_regex(block["0"], r"^\s*(#|```|$)"))
                block, numbers = block.filter(~blank), np.asarray(numbers)[~blank]
            if len(block):
                yield Batch({f: [block[str(at[n])] for n in fields[f]] for f in fields}, numbers)

    def _blocks(self, positions: list[int]) -> Iterator[Any]:
        """Arrow's batches of these columns, as bytes."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        def judge(row: Any) -> str:
            return "skip" if self._passed_over(_split(row.text, self.separator)) else "error"

        names = list(map(str, range(self.width)))
        wanted = {names[position]: pa.binary() for position in positions}
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=self.block, skip_rows=self.skipped, column_names=names
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator, newlines_in_values=True, invalid_row_handler=judge
        )
        types = arrow_csv.ConvertOptions(column_types=wanted, include_columns=list(wanted))
        if next(self._records(), None) is None:
            return
        with self.opener() as file:
            source = _SingleSpaced(file) if self.separator == " " else file
            try:
                yield from arrow_csv.open_csv(source, reading, parsing, types)
            except pa.ArrowInvalid:
                for line, cells in self._records():
                    if len(cells) != self.width and not self._passed_over(cells):
                        raise UserError(
                            f"{self.place}, line {line}: {len(cells)} values "
                            f"({self.separator.join(cells)[:120]}), but the table has {self.width} "
                            "columns; check the separators, and the quotes on and above it"
                        ) from None
                raise


class _SingleSpaced(io.RawIOBase):
    """A file whose columns are aligned by spaces, with only one between them."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        lines = self.file.read(size // 2) + self.file.readline(size // 2)
        return re.sub(rb"(?m)^ +| +(?= |\r?$)", b"", lines)


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" \r\n")], delimiter=separator, skipinitialspace=True))
    except (csv.Error, StopIteration):
        return []
    return [cell.strip() for cell in cells]
