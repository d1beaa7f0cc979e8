"""The cells of a CSV log as numbers: correctly rounded, and never guessed."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import UserError

TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), "1") | dict.fromkeys(
    ("false", "no", "f", "n"), "0"
)

_DECIMAL_COMMA = r"^[-+]?\d*,\d+([eE][-+]?\d+)?$"
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


class Numbers:
    """Reads one file's cells. The first rows with a decimal mark settle which mark it uses."""

    def __init__(self, header: list[str], place: str) -> None:
        self.header, self.place, self.mark = header, place, ""
        self._converted: tuple[list[str], Any] = ([], None)

    def reals(self, cells: list[str], positions: list[int], lines: list[int]) -> np.ndarray:
        """(rows, positions), with NaN for an empty cell."""
        written = self._take(cells, positions)
        text = pc.replace_substring(written, "\N{MINUS SIGN}", "-")
        self.mark = self.mark or _decimal_mark(text)
        mark = "comma like the others" if self.mark == "," else "point"
        right = f"a number, with a decimal {mark} and no thousands separator"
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


def _decimal_mark(text: Any) -> str:
    """A comma counts only where it cannot be a thousands separator."""
    commas = text.filter(pc.match_substring(text, ","))
    commas = commas.filter(pc.match_substring_regex(commas, _DECIMAL_COMMA))
    sure = pc.sum(pc.invert(pc.match_substring_regex(commas, _MAYBE_THOUSANDS))).as_py() or 0
    points = pc.sum(pc.match_substring(text, ".")).as_py()
    return "," if sure and len(commas) > points else "." if points else ""
