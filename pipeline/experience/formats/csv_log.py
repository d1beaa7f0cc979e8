"""CSV logs, as people and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np

from pipeline.errors import UserError

CHUNK_CELLS = 200_000
TITLE_LINES = 100

_SEPARATORS = ",;\t| "
_SCALARS = ("action", "behaviour_probability", "reward", "terminated", "truncated")
_FLAGS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(
    ("false", "no", "f", "n"), 0.0
)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)")
# A comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d*,\d+([eE][-+]?\d+)?$")


def read(path: str, dimensions: int) -> Iterator[tuple[dict[str, np.ndarray], list[int]]]:
    """Chunks of columns, with the line that each row came from."""
    with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
        header, separator, skipped = _find_header(file, path)
        positions = _positions(header, dimensions, f"{path}, line {skipped}")
        records, comma = _records(file, path, header, separator, skipped), None
        while chunk := list(itertools.islice(records, CHUNK_CELLS // len(header) + 1)):
            lines = [line for line, _ in chunk]
            transposed = list(zip(*(record for _, record in chunk), strict=True))
            cells = {name: transposed[position] for name, position in positions.items()}
            if comma is None:
                texts = itertools.chain(*cells.values())
                comma = any(_DECIMAL_COMMA.match(text.strip()) for text in texts if "," in text)
            numbers = {name: _numbers(cells[name], name, comma, path, lines) for name in cells}
            for name in ("observation", "next_observation"):
                numbers[name] = np.stack([numbers[f"{name}_{d}"] for d in range(dimensions)], -1)
            yield numbers, lines
    if comma is None:
        raise UserError(f"{path} has a header but no rows; give it one row per transition")


def _plain(name: str) -> str:
    return re.sub(r"[\s\-_]+", "_", name.strip(" \t\xa0#").lower()).replace("behavior", "behaviour")


def _find_header(file: TextIO, path: str) -> tuple[list[str], str, int]:
    """The first line that names at least two of the columns: its names, separator and number."""
    for number in range(1, TITLE_LINES + 1):
        line = file.readline(100_000)
        for separator in _SEPARATORS:
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [_plain(field) for field in fields]
            if len(set(names) & set(_SCALARS)) >= 2 and (
                separator != " " or "observation_0" in names
            ):
                return names, separator, number
    raise UserError(
        f"{path}: found no header in the first {TITLE_LINES} lines. A log is UTF-8 CSV with the "
        f"columns observation_0.., next_observation_0.., {', '.join(_SCALARS)}"
    )


def _positions(header: list[str], dimensions: int, place: str) -> dict[str, int]:
    wanted = [f"{side}observation_{d}" for side in ("", "next_") for d in range(dimensions)]
    for name in header:
        if re.fullmatch(r"(next_)?observation_\d+", name) and name not in wanted:
            raise UserError(
                f"{place}: there is a column {name}, but the environment's observations have "
                f"{dimensions} dimensions, numbered from 0"
            )
    for name in (*wanted, *_SCALARS):
        if header.count(name) != 1:
            raise UserError(
                f"{place}: the header needs one column {name}, and has {header.count(name)}. "
                f"It reads: {', '.join(header)}"
            )
    return {name: header.index(name) for name in (*wanted, *_SCALARS)}


def _records(
    file: TextIO, path: str, header: list[str], separator: str, skipped: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    width = max(position for position, name in enumerate(header) if name) + 1
    try:
        for record in reader:
            if not "".join(record).strip() or record[0].startswith("#"):
                continue
            if len(record) < width or "".join(record[width:]).strip():
                raise UserError(
                    f"{path}, line {skipped + reader.line_num}: {len(record)} values "
                    f"({separator.join(record)[:120]}), but the header has {width} columns"
                )
            yield skipped + reader.line_num, record[:width]
    except csv.Error as error:
        raise UserError(f"{path}, line {skipped + reader.line_num}: {error}") from None


def _numbers(
    cells: Sequence[str], name: str, comma: bool, path: str, lines: list[int]
) -> np.ndarray:
    if not comma:
        try:
            return np.array(cells, np.float64)
        except ValueError:
            pass
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        text = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
        number = text.replace(".", "?").replace(",", ".") if comma else text
        if name in ("terminated", "truncated") and text in _FLAGS:
            values[row] = _FLAGS[text]
        elif _NUMBER.fullmatch(number):
            values[row] = float(number)
        else:
            raise UserError(
                f"{path}, line {lines[row]}: {name} is {cell!r}; it must be a number, with "
                f"a decimal {'comma like the others' if comma else 'point'} and no thousands separator"
            )
    return values
