"""The cells of a column as numbers: correctly rounded, and never guessed."""

import contextlib
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from pipeline.core import limits
from pipeline.experience.formats.table import ONE_STEP_A_ROW

MARKS = {"": "point", ".": "point like the others", ",": "comma like the others"}
TRUTHS = {"true": "1", "false": "0"}
YES_OR_NO = TRUTHS | {"yes": "1", "t": "1", "y": "1", "no": "0", "f": "0", "n": "0"}
EMPTY = r"^(|nan|NaN|NAN|NA|#?[Nn]/[Aa]|<NA>|null|NULL)$"
NUMBER = r"(?i)^([-+−]?(\d+(e[-+]?\d+)?|inf|infinity)|true|false|[^a-z]*\d[.,]\d.*|[-+]?[.,]\d+|.*\d ?%)$"
"""What is meant as a number, even if it cannot be read as one."""
DATE = r"^\d{4}-\d\d-\d\d"
VECTOR = r"^(array|tensor)?[\[(][\[(\s]*([-+.\d]|np\.|array|nan|True|False).*[\])]$"


class BadCell(Exception):
    """Its arguments are the row within the batch, and the rest of a sentence about its column."""


class Cells:
    """Reads one file's columns. The first rows with a decimal mark settle which mark it uses."""

    def __init__(self, separator: str) -> None:
        self.separator, self.mark = separator, ""

    def settle_mark(self, columns: list[Any]) -> None:
        if not self.mark:
            texts = [pc.cast(one, pa.binary()) for one in columns if _is_text(one)]
            points, commas = (sum(_decimals(text, mark) for text in texts) for mark in ".,")
            self.mark = "," if commas > points else "." if points else ""

    def numbers(self, column: Any, flag: bool = False) -> np.ndarray:
        """(rows, values in a cell), with NaN for an empty cell."""
        if isinstance(column, pa.FixedShapeTensorArray) and not column.null_count:
            return _tensors(column)
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            return self._vectors(column)
        if not _is_text(column):
            if pa.types.is_temporal(column.type):
                column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
            try:
                return np.asarray(pc.cast(column, pa.float64(), safe=False))[:, None]
            except pa.ArrowException:
                raise BadCell(0, f"is of type {column.type}; it must hold numbers") from None
        points = self.mark == "." or (not self.mark and self.separator != ";")
        # A failing cast is slow, so the first cells go ahead.
        if points and _floats(column[:8]) is not None and (values := _floats(column)) is not None:
            return values[:, None]
        distinct, codes = _distinct(column)
        try:
            return self._spelled(distinct, flag)[codes]
        except BadCell as bad:
            raise BadCell(int(np.argmax(codes == bad.args[0])), bad.args[1]) from None

    def _spelled(self, written: Any, flag: bool) -> np.ndarray:
        if pc.any(pc.match_substring_regex(written, "(?s)" + VECTOR)).as_py():
            return Cells("")._vectors(_split(written))
        words = YES_OR_NO if flag else TRUTHS
        truths = pa.array(words.values()).take(
            pc.index_in(pc.ascii_lower(written), pa.array(words))
        )
        text = pc.replace_substring(pc.coalesce(truths, written), "\N{MINUS SIGN}", "-")
        text = pc.if_else(pc.match_substring_regex(text, EMPTY + "|^None$"), "nan", text)
        right = f"a number, with a decimal {MARKS[self.mark]} and no thousands separator"
        if self.mark == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        elif not self.mark and self.separator == ";":
            # Spreadsheets that separate by semicolons write a thousand as 1.000.
            text = pc.replace_substring(text, ".", "?")
            right = "a number that can be read one way only, such as 1250 or 1.25"
        if (values := _floats(text)) is not None:
            return values[:, None]
        good, bad = 0, len(text)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if _floats(text[good:middle]) is None else (middle, bad)
        right = "0 or 1 (or false or true)" if flag else right
        raise BadCell(good, f"is {written[good].as_py()[:60]!r}; it must be {right}")

    def _vectors(self, lists: Any) -> np.ndarray:
        lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
        filled = np.flatnonzero(lengths)
        if not len(filled):
            return np.full((len(lists), 1), np.nan)
        usual = np.bincount(lengths[filled]).argmax()
        if len(odd := filled[lengths[filled] != usual]):
            right = f"it must have {usual}, like others. {ONE_STEP_A_ROW}"
            raise BadCell(odd[0], f"has {lengths[odd[0]]} values; {right}")
        try:
            inner = self.numbers(lists.flatten()).reshape(len(filled), -1)
        except BadCell as bad:
            raise BadCell(filled[bad.args[0] // usual], bad.args[1]) from None
        values = np.full((len(lists), inner.shape[1]), np.nan)
        values[filled] = inner
        return values


def arrow(column: Any) -> Any:
    """Any column as a plain Arrow array."""
    if isinstance(column, np.ndarray):
        values = [v.ravel() if isinstance(v, np.ndarray) else v for v in column.ravel().tolist()]
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # cells of several types
            column = pa.array(["" if value is None else str(value) for value in values])
    if isinstance(column, pa.DictionaryArray):
        column = arrow(column.dictionary).take(column.indices)
    if column.type in (pa.string_view(), pa.binary_view()):
        return pc.cast(column, pa.binary())
    return column


def as_dates(column: Any) -> Any:
    """The column as times if it holds dates as ISO 8601 text, and otherwise as it is."""
    if _is_text(column) and pc.all(pc.match_substring_regex(column, DATE)).as_py():
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                return pc.cast(pc.cast(column, pa.string()), pa.timestamp("ns", zone))
    return column


def holds_labels(column: Any) -> bool:
    """Whether these cells are words. One number among them makes the others mistakes."""
    if not _is_text(column) or _floats(column.drop_null()[:64]) is not None:
        return False
    text = _distinct(column)[0]
    text = text.filter(pc.invert(pc.match_substring_regex(text, EMPTY)))
    numeric = (pc.match_substring_regex(text, pattern) for pattern in (NUMBER, "(?s)" + VECTOR))
    return len(text) > 0 and not any(pc.any(found).as_py() for found in numeric)


def labelled(column: Any, labels: dict[str, int]) -> np.ndarray:
    """(rows, 1): each cell's number in `labels`, to which new ones are added; NaN if empty."""
    distinct, codes = _distinct(pc.cast(column, pa.binary() if _is_text(column) else pa.string()))
    empty, numeric = (np.asarray(pc.match_substring_regex(distinct, p)) for p in (EMPTY, NUMBER))
    numbers = np.full(len(distinct), np.nan)
    for code, label in enumerate(distinct.to_pylist()):
        if numeric[code]:
            raise BadCell(
                int(np.argmax(codes == code)), f"is {label!r}, among cells that are words"
            )
        if not empty[code]:
            numbers[code] = labels.setdefault(unicodedata.normalize("NFC", label), len(labels))
    limits.check("labels in a column", len(labels))
    return numbers[codes, None]


def texts(column: Any) -> np.ndarray:
    """The cells as Python's strings, without padding, and None where they are empty."""
    if not _is_text(column):
        cells = column.to_pylist()
        column = pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    distinct, codes = _distinct(column)
    empty = pc.match_substring_regex(distinct, EMPTY)
    return np.array(pc.if_else(empty, None, distinct).to_pylist(), object)[codes]


def identities(column: Any) -> np.ndarray:
    """Numbers that are equal where the cells are, however long the ids."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_fixed_size_binary(column.type):  # such as UUIDs
        column = pa.array([cell and cell.hex() for cell in column.to_pylist()], pa.string())
    distinct, codes = _distinct(column if _is_text(column) else pc.cast(column, pa.string()))
    if (empty := np.asarray(pc.match_substring_regex(distinct, EMPTY))).any():
        raise BadCell(int(empty[codes].argmax()), "is empty; every row needs one")
    texts = pc.cast(distinct, pa.binary()).to_pylist()
    return np.array(list(map(xxhash.xxh3_64_intdigest, texts)), np.uint64)[codes]


def in_order_of_appearance(ids: np.ndarray) -> np.ndarray:
    """The ids as 0, 1, 2, ..."""
    return np.array(pc.dictionary_encode(pa.array(ids)).indices)


def _is_text(column: Any) -> bool:
    kinds = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return isinstance(column, pa.Array) and column.type in kinds


def _distinct(column: Any) -> tuple[Any, np.ndarray]:
    """The column's texts without padding, in order of appearance, and each cell's among them."""
    encoded = pc.dictionary_encode(column.fill_null(""))
    codes = np.asarray(encoded.indices)
    try:
        text = pc.cast(encoded.dictionary, pa.string())
    except pa.ArrowInvalid:
        cells = encoded.dictionary.to_pylist()
        bad = next(n for n, cell in enumerate(cells) if "\ufffd" in cell.decode(errors="replace"))
        raise BadCell(int(np.argmax(codes == bad)), "is not UTF-8; save the log as such") from None
    return pc.utf8_trim(text, ' \t\r\n\xa0\u202f"'), codes


def _split(text: Any) -> Any:
    """Lists from cells such as `[0.5 1. ]`, `(0.5, 1)` and `array([0.5, 1.], dtype=float32)`."""
    bare = pc.replace_substring_regex(text, r"array|tensor|np\.\w+|, *dtype=[\w.]+|[\[\]()]", " ")
    bare = pc.utf8_trim(bare, ", \r\n")
    unsure = pc.match_substring_regex(bare, r"\.\.\.|;|\d,\d+ +[-\d]")
    # To an accountant, (1.5) is -1.5.
    unsure = pc.or_(unsure, pc.match_substring_regex(text, r"^\([^,\s]*\)$"))
    if (row := pc.index(unsure, True).as_py()) >= 0:
        right = "a plain number, or a whole vector with decimal points, such as [0.5, -1]"
        raise BadCell(row, f"is {text[row].as_py()[:60]!r}; it must be {right}")
    bare = pc.if_else(pc.match_substring_regex(bare, EMPTY + "|^None$"), None, bare)
    return pc.split_pattern_regex(bare, r"\s*,\s*|\s+")


def _tensors(column: Any) -> np.ndarray:
    """In their logical order, which a `permutation` sets apart from the stored one."""
    order = np.array(column.type.permutation or [0])
    # For the other orders, what pyarrow writes is not what the format's rule or pyarrow reads.
    if (order[order] != np.arange(len(order))).any():
        raise BadCell(0, f"has the ambiguous permutation {order}; save it from a C-ordered array")
    return column.to_numpy_ndarray().reshape(len(column), -1).astype(np.float64)


def _floats(text: Any) -> np.ndarray | None:
    with contextlib.suppress(pa.ArrowInvalid):
        return np.asarray(pc.cast(text, pa.float64()))
    return None


def _decimals(text: Any, mark: str) -> int:
    """How many cells are numbers with this mark where it cannot separate thousands."""
    marked = text.filter(pc.match_substring(text, mark))
    number = pc.match_substring_regex(
        marked, rf"^[^A-Za-z\[(]*[{mark}]\d*([eE][-+]?\d+)?[^A-Za-z]*$"
    )
    grouped = pc.match_substring_regex(marked, rf"^[^\d.,]*[1-9]\d{{0,2}}([{mark}]\d{{3}})+\D*$")
    return pc.sum(pc.and_not(number, grouped), min_count=0).as_py()
