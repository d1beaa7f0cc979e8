"""CSV logs, as people and spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterator
from typing import TextIO

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.columns import CHUNK_CELLS, FLAGS, SCALARS, VECTORS, Chunk
from pipeline.experience.formats.csv_numbers import Numbers

TITLE_LINES = 100
LONGEST_LINE = 2**22
SEPARATORS = ",;\t| "


def read(path: str) -> Iterator[Chunk]:
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        header, separator, skipped = _find_header(file, path)
        fields, place = columns.locate(header, f"{path}, line {skipped}"), f"{path}, line"
        flags = [position for flag in FLAGS for position in fields[flag]]
        others = [p for field, found in fields.items() if field not in FLAGS for p in found]
        numbers = Numbers(header, separator, place)
        for cells, lines in _records(file, path, len(header), separator, skipped):
            table = np.zeros((len(lines), len(header)))
            table[:, others] = numbers.reals(cells, others, lines)
            table[:, flags] = numbers.truths(cells, flags, lines)
            found = {f: table[:, at if f in VECTORS else at[0]] for f, at in fields.items()}
            yield Chunk(found, place, lines)


def _find_header(file: TextIO, path: str) -> tuple[list[str], str, int]:
    """The first line that names at least two of the columns: its names, separator and number."""
    for number, line in enumerate(itertools.islice(_lines(file), TITLE_LINES), 1):
        for separator in SEPARATORS:
            try:
                names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            plain = set(map(columns.plain, names))
            if len(plain & set(SCALARS)) >= 2 and (separator != " " or "observation_0" in plain):
                while not names[-1].strip():
                    names.pop()
                # numpy.savetxt writes "# " before the header.
                names = names[1:] if separator == " " and names[0] == "#" else names
                return [name.strip() for name in names], separator, number
    raise UserError(
        f"{path}: found no header in the first {TITLE_LINES} lines. Save the log as UTF-8 CSV with "
        f"the columns observation_0.., next_observation_0.., {', '.join(SCALARS)}"
    )


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise UserError(f"{file.name} has a line past the limit of {LONGEST_LINE:,} characters")
        yield line


def _records(
    file: TextIO, path: str, width: int, separator: str, skipped: int
) -> Iterator[tuple[list[str], list[int]]]:
    """The cells of a bounded number of rows, row after row, and the line that each row ends on."""
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(_lines(file), delimiter=separator, skipinitialspace=True, strict=True)
    cells: list[str] = []
    lines: list[int] = []
    try:
        for record in reader:
            if not (record and record[0].strip()) and not "".join(record).strip():
                continue
            # A full row that begins with "#" is no comment: spreadsheets write #N/A and ####.
            if record[0].startswith(("#", "```")) and (len(record) < width or not any(record[1:])):
                continue
            if len(record) != width:
                if len(record) < width or "".join(record[width:]).strip():
                    raise UserError(
                        f"{path}, line {skipped + reader.line_num}: {len(record)} values "
                        f"({separator.join(record)[:120]}), but the header has {width} columns"
                    )
                del record[width:]
            cells += record
            lines.append(skipped + reader.line_num)
            if len(cells) >= CHUNK_CELLS:
                yield cells, lines
                cells, lines = [], []
    except csv.Error as error:
        raise UserError(
            f"{path}, line {skipped + reader.line_num}: {error}; check the quotes on and above it"
        ) from None
    if lines:
        yield cells, lines
