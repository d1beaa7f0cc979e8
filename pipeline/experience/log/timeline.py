"""A log's rows in order of time, one environment or episode after another."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.continuity import differ
from pipeline.experience.formats.columns import FLAGS
from pipeline.experience.log.parsing import Parsed

PIECE_BYTES = 2**20
SAMPLE_BYTES = 2**23
MOST_ENVIRONMENTS = 1024


class Timeline:
    """Row i is row `source[i]` of the file, and `marks` are the parsed ones in that order.

    Further marks are `ended` (by any flag), `last` (of its id), `stream_ends` (the last row of one
    environment) and, where the file has no next observations, the row that `follows`.
    """

    def __init__(self, parsed: Parsed) -> None:
        self.parsed, self.marks = parsed, parsed.marks
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.unbroken = False
        """Whether each of the first rows that has no flag leads on to the next."""
        self.ends_by_step_alone = False
        """Whether the step restarts, although the rows lead on and nothing else ends episodes."""
        marks, self.source = self.marks, np.arange(parsed.count, dtype=np.int32)
        marks["ended"] = np.zeros(parsed.count, bool)
        for flag in marks.keys() & FLAGS:
            marks["ended"] |= marks[flag]
        self._untangle()
        marks["stream_ends"] = _last(marks.pop("env", marks["ended"][:1]), len(self))
        if "episode" in marks:
            marks["last"] = _last(marks.pop("episode"), len(self)) | marks["stream_ends"]
        if (first := marks.pop("is_first", None)) is not None:
            marks["last"] = marks.get("last", False) | np.r_[first[1:], True] | marks["stream_ends"]
        if (step := marks.pop("step", None)) is not None and (step[1:] <= step[:-1]).any():
            self._restart_by(step)
        if not parsed.has_next:
            marks["follows"] = np.r_[self.source[1:], self.source[-1]]

    def __len__(self) -> int:
        return len(self.source)

    def keep(self, index: np.ndarray) -> None:
        self.source = self.source[index]
        for name in self.marks:
            self.marks[name] = self.marks[name][index]

    def where(self, row: int | np.integer) -> str:
        return self.parsed.where(self.source[row])

    def rows(self, index: np.ndarray | slice) -> np.ndarray:
        """Without their flags."""
        rows = self.parsed.spool[self.source[index]]
        if "follows" in self.marks:
            rows["next_observation"] = self.parsed.spool[self.marks["follows"][index]][
                "observation"
            ]
        return rows

    def pieces(self, index: np.ndarray) -> Iterator[np.ndarray]:
        size = PIECE_BYTES // self.parsed.spool.dtype.itemsize + 1
        return (index[first : first + size] for first in range(0, len(index), size))

    def sample(self) -> np.ndarray:
        """The first rows."""
        most = SAMPLE_BYTES // self.parsed.spool.dtype.itemsize + 2
        return self.rows(np.arange(min(len(self), most)))

    def leads_on(self, index: np.ndarray, stride: int = 1) -> np.ndarray:
        """Whether each of these rows leads to the observation of the row `stride` below it."""
        found = [np.zeros(0, bool)]
        for some in self.pieces(index):
            reached, below = self.rows(some), self.rows(some + stride)
            found.append(~differ(reached["next_observation"], below["observation"]))
        return np.concatenate(found)

    def _restart_by(self, step: np.ndarray) -> None:
        """An episode begins where the step does not grow."""
        marks, falls = self.marks, np.r_[step[1:] <= step[:-1], True]
        if "last" not in marks:
            starts = step[1:][falls[:-1]]
            alike = np.unique(starts, return_counts=True)[1].max() > len(starts) / 2
            if not alike and self.unbroken:
                return
            if not alike and len(starts) > len(step) / 4:
                raise UserError(
                    f"{self.where(falls.argmax() + 1)}: {self.parsed.fields['step'][0]} falls here "
                    f"and in {len(starts) - 1:,} more rows, so it does not count steps in order. "
                    "Sort the rows by time, or name the episodes' ids (`columns: {episode: NAME}`); "
                    "if it is no step, write `columns: {step: null}`"
                )
            self.ends_by_step_alone = self.unbroken
        marks["last"] = marks.get("last", False) | falls

    def _untangle(self) -> None:
        marks = self.marks
        if self.parsed.has_next and "env" not in marks:
            going = np.flatnonzero(~marks["ended"][: min(len(self) - 1, 4 * MOST_ENVIRONMENTS)])
            if self.leads_on(going).all():
                if "episode" in marks:
                    marks.pop("step", None)
                if len(going):
                    self.unbroken = True
                    return
            elif stride := self._stride(going):
                marks["env"] = self.source % stride
                self.notes.append(f"rows take turns among {stride} environments")
        if "env" in marks:
            self._sort(marks["env"], None, "environment")
        elif "episode" in marks:
            self._sort(marks["episode"], marks.get("step"), "episode")

    def _sort(self, ids: np.ndarray, step: np.ndarray | None, by: str) -> None:
        """`ids` count up in the order in which they first appear."""
        if not ((ids[1:] < ids[:-1]).any() or (step is not None and _stalls(ids, step).any())):
            return
        order = np.lexsort((ids,) if step is None else (step, ids))
        # Where most rows follow one of their own id, ids may be used again, as in joined files.
        blocks = by == "episode" and 2 * np.count_nonzero(ids[1:] != ids[:-1]) < len(ids)
        if step is not None and (twice := _stalls(ids[order], step[order])).any():
            if blocks:
                return
            self._refuse_reuse(order[twice.argmax() + 1])
        if blocks and step is None:
            joined = (np.diff(order) > 1) & (np.diff(ids[order]) == 0)
            joins = np.flatnonzero(joined & ~self.marks["ended"][order[:-1]])[:MOST_ENVIRONMENTS]
            if len(joins) and not self.parsed.has_next:
                self._refuse_reuse(order[joins[0] + 1])
            above, below = self.rows(order[joins]), self.rows(order[joins + 1])
            if (
                not len(joins)
                or differ(above["next_observation"], below["observation"]).mean() > 0.1
            ):
                return
        self.keep(order)
        self.notes.append(f"rows were put in order by {by}{' and step' * (step is not None)}")

    def _refuse_reuse(self, row: np.integer) -> NoReturn:
        raise UserError(
            f"{self.where(row)}: this episode's id comes back after other rows, and nothing shows "
            "whether the episode goes on. Give each episode an id of its own, and each of its rows "
            "a number of its own in a column `step`"
        )

    def _stride(self, going: np.ndarray) -> int | None:
        """How many environments of a vector environment wrote a row in turn, if that is so."""
        rows = self.sample()
        for stride in range(2, min(MOST_ENVIRONMENTS, len(rows) // 4) + 1):
            tried = going[going + stride < len(rows)]
            if len(tried) >= 20 and not any(
                differ(rows["next_observation"][some], rows["observation"][some + stride]).any()
                for some in (tried[:20], tried)
            ):
                return stride
        return None


def _last(ids: np.ndarray, count: int) -> np.ndarray:
    """Whether each of `count` rows is the last before the id changes."""
    last = np.zeros(count, bool)
    last[: len(ids) - 1], last[-1] = ids[1:] != ids[:-1], True
    return last


def _stalls(ids: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Whether each row is followed by one of the same id and no later step."""
    return (ids[1:] == ids[:-1]) & (step[1:] <= step[:-1])
