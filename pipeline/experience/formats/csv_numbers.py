"""The cells of a CSV log as numbers: correctly rounded, and never guessed."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import UserError

MARKS = {"": "point", ".": "point like the others", ",": "comma like the others"}
TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), "1") | dict.fromkeys(
    ("false", "no", "f", "n"), "0"
)


class Numbers:
    """Reads one file's cells. The first rows with a decimal mark settle which mark it uses."""

    def __init__(self, header: list[str], separator: str, place: str) -> None:
        self.header, self.separator, self.place, self.mark = header, separator, place, ""
        self._converted: tuple[list[str], Any] = ([], None)

    def reals(self, cells: list[str], positions: list[int], lines: list[int]) -> np.ndarray:
        """(rows, positions), with NaN for an empty cell."""
        written = self._take(cells, positions)
        text = pc.replace_substring(written, "\N{MINUS SIGN}", "-")
        if not self.mark:
            points, commas = (total - unsure for total, unsure in map(_count, [text] * 2, ".,"))
            self.mark = "," if commas > points else "." if points else ""
        right = f"a number, with a decimal {MARKS[self.mark]} and no thousands separator"
        if not self.mark and self.separator == ";":
            # Spreadsheets that separate by semicolons write a thousand as 1.000.
            text = pc.replace_substring(text, ".", "?")
            right = "a number that can be read one way only, such as 1250 or 1.25"
        return self._parse(text, written, positions, lines, right)

    def truths(self, cells: list[str], positions: list[int], lines: list[int]) -> np.ndarray:
        written = self._take(cells, positions)
        word = pc.index_in(pc.ascii_lower(written), pa.array(TRUTHS))
        text = pc.coalesce(pa.array(TRUTHS.values()).take(word), written)
        return self._parse(text, written, positions, lines, "0 or 1 (or false or true)")

    def _take(self, cells: list[str], positions: list[int]) -> Any:
        if self._converted[0] is not cells:
            self._converted = cells, pa.array(cells, pa.string())
        wanted = np.arange(0, len(cells), len(self.header))[:, None] + positions
        return pc.utf8_trim_whitespace(self._converted[1].take(wanted.ravel()))

    def _parse(
        self, text: Any, written: Any, positions: list[int], lines: list[int], right: str
    ) -> np.ndarray:
        if self.mark == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        text = pc.if_else(pc.equal(text, ""), "nan", text)
        values = _floats(text)
        if values is not None:
            return values.reshape(len(lines), -1)
        good, bad = 0, len(text)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if _floats(text[good:middle]) is None else (middle, bad)
        row, column = divmod(good, len(positions))
        raise UserError(
            f"{self.place} {lines[row]}: {self.header[positions[column]]} is "
            f"{written[good].as_py()[:60]!r}; it must be {right}"
        )


def _floats(text: Any) -> np.ndarray | None:
    try:
        return np.asarray(pc.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        return None


def _count(text: Any, mark: str) -> tuple[int, int]:
    """How many cells have the mark, and in how many of them it could separate thousands."""
    marked = text.filter(pc.match_substring(text, mark))
    grouped = pc.match_substring_regex(marked, rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$")
    return len(marked), pc.sum(grouped, min_count=0).as_py()
