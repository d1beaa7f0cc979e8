"""A table's rows as numbers, in the order of the file, with every cell checked."""

import bisect
import re
from collections import defaultdict
from typing import Any, NoReturn

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import FLAGS, PROBABILITIES, PROBABILITY, VECTORS
from pipeline.experience.formats.table import ONE_STEP_A_ROW, Batch, Fields, Table
from pipeline.experience.log.spool import Spool
from pipeline.experience.transitions import transition_dtype

ROUNDING = 0.0051
"""How far a probability that was logged with two decimals can lie from the true one."""
IDS = ("episode", "env")
SWITCHES = (*FLAGS, "not_done", "is_first")
"""The fields that hold 0 or 1."""
BLANKS = {"action": "no_action", "next_observation": "no_next"}
"""The vectors that may be empty, and the mark for each."""


class Parsed:
    """`spool` holds the rows without their flags, and with words numbered as they first appeared.

    `marks` has a value in each row for the flags, ids and steps that the table has, and for
    `unpaid` (the reward is 0 or empty), `no_action` and `no_next`. An action is a vector of floats,
    whatever its kind. Where a field has a value that only continuous actions allow, `not_discrete`
    holds the error for the first.
    """

    def __init__(self, table: Table, fields: Fields) -> None:
        from pipeline.experience.formats.cells import Cells, in_order_of_appearance

        self.table, self.fields, self.cells = table, fields, Cells(table.separator)
        self.labels: dict[tuple[str, int], dict[str, int] | None] = {}
        """For each column of the action and of the observation that holds words."""
        self.widths: list[int] = []
        self.count, self.has_probability, self.action_width = 0, False, 1
        self.not_discrete: dict[str, str] = {}
        self._firsts: list[int] = []
        self._numbers: list[range | np.ndarray] = []
        marks = defaultdict(list)
        for batch in table.batches(fields):
            self._firsts.append(self.count)
            self._numbers.append(batch.numbers)
            for name, values in self._add(batch).items():
                marks[name].append(values)
            self.count += len(batch.numbers)
        if not self.count:
            raise UserError(f"{table.place} has no rows; give it one row per transition")
        self.marks = {name: np.concatenate(marks.pop(name)) for name in list(marks)}
        for name in self.marks.keys() & IDS:
            self.marks[name] = in_order_of_appearance(self.marks[name])
        self.has_next = "no_next" in self.marks

    def where(self, row: int) -> str:
        batch = bisect.bisect_right(self._firsts, row) - 1
        return self.table.where(int(self._numbers[batch][row - self._firsts[batch]]))

    def words(self, field: str) -> list[list[str] | None]:
        """For each dimension of the action or the observation, what its numbers stand for."""
        found: list[list[str] | None] = []
        for column, width in enumerate(self.widths if field == "observation" else [1]):
            labels = self.labels.get((field, column))
            found += [None if labels is None else list(labels)] * width
        return found

    def _add(self, batch: Batch) -> dict[str, np.ndarray]:
        count = len(batch.numbers)
        self.cells.settle_mark([one for group in batch.columns.values() for one in group])
        parts = {
            field: [self._read(field, at, one) for at, one in enumerate(batch.columns[field])]
            for field in sorted(batch.columns, key=lambda field: field != "observation")
        }
        seen = {
            field: parts.pop(field) or [np.zeros((count, 1))] for field in VECTORS if field in parts
        }
        seen["action"] = parts.pop("action")
        for field in parts.keys() & PROBABILITIES:
            parts[field] = [self._of_whole_action(field, np.hstack(parts[field]), seen["action"])]
        found = {field: self._single(field, group) for field, group in parts.items()}
        if not self.count:
            self.widths = [part.shape[1] for part in seen["observation"]]
            self.action_width = sum(part.shape[1] for part in seen["action"])
            limits.check("dimensions of an action", self.action_width)
            self.spool = Spool(transition_dtype(sum(self.widths), ("<f8", (self.action_width,))))
        with self.spool.adding(count) as rows:
            return self._checked(rows, seen, found)

    def _checked(
        self, rows: np.ndarray, seen: dict[str, list[np.ndarray]], found: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Fills the rows, and returns their marks."""
        marks = {field: found[field] for field in (*IDS, "step") if field in found}
        for field, group in seen.items():
            blank = self._fill(rows[field], field, group)
            if field in BLANKS:
                marks[BLANKS[field]] = blank
        idle, reward = marks["no_action"], found["reward"]
        rows["action"][idle] = 0
        action = np.ascontiguousarray(rows["action"])
        self._require("action", action, abs(action) < 2**53, "below 2^53, or a word")
        self._note("action", action, action == np.rint(action), "a whole number or a word")
        self._require("reward", reward, np.isfinite(reward) | (np.isnan(reward) & idle))
        rows["reward"] = reward
        marks["unpaid"] = ~(abs(reward) > 0)
        rows[PROBABILITY] = self._probabilities(found, idle)
        for flag in SWITCHES:
            if (values := found.get(flag)) is not None:
                marks[flag] = values == 1
                self._require(flag, values, marks[flag] | (values == 0) | (np.isnan(values) & idle))
        if "not_done" in marks:
            marks["done"] = ~marks.pop("not_done")
        if "step" in found:
            self._require("step", found["step"], np.isfinite(found["step"]))
        return marks

    def _read(self, field: str, at: int, column: Any) -> np.ndarray:
        """(rows, values in a cell)"""
        from pipeline.experience.formats import cells

        key, rows = (field.removeprefix("next_"), at), len(column)
        if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and field not in IDS:
            column = column.reshape(rows, -1)
            if column.dtype == np.float64 and column.strides[1] == 8:
                return np.ascontiguousarray(_packed(column)).view(np.float64)
            return np.ascontiguousarray(column, np.float64)
        try:
            column = cells.arrow(column)
            if field in IDS:
                return cells.identities(column).reshape(rows, -1)
            worded = field == "observation" or (field == "action" and not self.fields[field][1:])
            if worded and not self.count:
                self.labels[key] = {} if cells.holds_labels(column) else None
            if (labels := self.labels.get(key)) is not None:
                return cells.labelled(column, labels).reshape(rows, -1)
            column = cells.as_dates(column) if field == "step" else column
            return self.cells.numbers(column, field in SWITCHES).reshape(rows, -1)
        except cells.BadCell as bad:
            self._refuse(
                bad.args[0] * rows // len(column), f"{self._name(field, at)} {bad.args[1]}"
            )

    def _single(self, field: str, group: list[np.ndarray]) -> np.ndarray:
        if (width := sum(part.shape[1] for part in group)) != 1:
            hint = f". {ONE_STEP_A_ROW}" * (len(group) == 1)
            self._refuse(0, f"{field} has {width} values in each row; it must have one{hint}")
        return group[0][:, 0]

    def _of_whole_action(
        self, field: str, values: np.ndarray, actions: list[np.ndarray]
    ) -> np.ndarray:
        """(rows, 1), from a value for each dimension of the action or for each discrete action."""
        if (width := values.shape[1]) == 1:
            return values
        action, logarithm = np.hstack(actions), field == "log_probability"
        if action.shape[1] == width:
            self._require(field, values, ~(values <= 0) | logarithm)
            return (np.sum if logarithm else np.prod)(values, axis=1, keepdims=True)
        if action.shape[1] > 1 or self.labels.get(("action", 0)) is not None:
            self._refuse(
                0,
                f"{field} has {width} values in each row. It must have one, or one for each "
                "dimension of the action, or one for each action if these are numbered",
            )
        idle, first = np.isnan(action), int(bool(re.search(r"\D1\W?$", self.fields[field][0])))
        first *= len(self.fields[field]) > 1
        with np.errstate(over="ignore"):
            total = (np.exp(values) if logarithm else values).sum(axis=1, keepdims=True)
        if (wrong := ~(abs(total - 1) <= ROUNDING * min(width, 10)) & ~idle).any():
            self._refuse(
                int(wrong.argmax()),
                f"the {width} probabilities add up to {total[wrong][0]:.4g}; if there is one for "
                "each action they must add up to 1, and otherwise name that of the action taken",
            )
        numbered = np.isin(action - first, np.arange(width)) | idle
        right = f"from {first} to {first + width - 1}, as its probabilities are numbered"
        self._require("action", action, numbered, right)
        return np.take_along_axis(values, np.where(idle, 0, action - first).astype(int), axis=1)

    def _fill(self, out: np.ndarray, field: str, group: list[np.ndarray]) -> np.ndarray:
        """Returns which rows are empty, as only an action or a next observation may be."""
        values = np.hstack(group) if group[1:] else group[0]
        blank = np.zeros(len(out), bool)
        if not (sound := np.isfinite(values)).all():
            if field in BLANKS:
                blank = np.isnan(values).all(axis=1)
            self._require(field, values, sound | blank[:, None])
        if values.shape[1] != out.shape[1] and not blank.all():
            first = f"the first {field.removeprefix('next_')} has {out.shape[1]}"
            self._refuse(0, f"{field} has {values.shape[1]} dimensions, but {first}")
        if blank.all():
            out[:] = np.nan
        else:
            _packed(out)[:] = _packed(np.ascontiguousarray(values))
        return blank

    def _probabilities(self, found: dict[str, np.ndarray], idle: np.ndarray) -> np.ndarray | float:
        field = "log_probability" if "log_probability" in found else PROBABILITY
        if (written := found.get(field)) is None:
            return np.nan
        with np.errstate(over="ignore"):
            values = written if field == PROBABILITY else np.exp(written)
        if not self.count:
            self.has_probability = not np.isnan(values).all()
        if not self.has_probability:
            self._require(field, written, np.isnan(values), "left out, as in the first rows")
        else:
            self._require(field, written, (values > 0) & (values < np.inf) | idle)
            most = "above 0 and at most 1" if field == PROBABILITY else "at most 0"
            self._note(field, written, (values <= 1) | idle, most)
        return values

    def _require(self, field: str, values: np.ndarray, sound: np.ndarray, right: str = "") -> None:
        if not sound.all():
            row, *dimension = np.argwhere(~sound)[0]
            value = values[row, *dimension]
            shown = "NaN or empty" if np.isnan(value) else f"{value:.15g}"
            right = right or _RIGHT.get(field, "a finite number")
            name = self._name(field, sum(dimension), values[0].size)
            self._refuse(row, f"{name} is {shown}; it must be {right}")

    def _note(self, field: str, values: np.ndarray, sound: np.ndarray, right: str) -> None:
        """As `_require`, for what only discrete actions must be."""
        if field not in self.not_discrete:
            try:
                self._require(field, values, sound, right)
            except UserError as error:
                self.not_discrete[field] = str(error)

    def _name(self, field: str, at: int = 0, width: int | None = None) -> str:
        names = self.fields.get(field, [])
        whole = field in VECTORS and names == [field] and width
        if names[1:] and field in PROBABILITIES and width == 1:
            return field
        return names[at] if names and width in (None, len(names)) and not whole else f"{field}_{at}"

    def _refuse(self, row: int, message: str) -> NoReturn:
        raise UserError(f"{self.where(self.count + row)}: {message}") from None


def _packed(values: np.ndarray) -> np.ndarray:
    """(rows, 1) items of bytes, which NumPy copies several times faster than short rows."""
    return values.view(f"V{values[0].nbytes}")


_RIGHT = dict.fromkeys(SWITCHES, "0 or 1 (or false or true)") | {
    PROBABILITY: "above 0 and finite; a logarithm goes under `columns: {log_probability: NAME}`",
    "log_probability": "between -700 and 700",
}
