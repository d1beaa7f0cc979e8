"""One run of a log, read whole: the one path from a table to transitions."""

import functools
import json
from collections.abc import Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.recordings import Recording
from pipeline.experience.log.ends import Stated, mark_ends
from pipeline.experience.log.parsing import Parsed
from pipeline.experience.log.timeline import Timeline


class LoggedRun:
    """Its rows keep the file's own numbers for actions, and words are numbered as in `parsed`."""

    def __init__(self, recording: Recording, named: columns.Named, stated: Stated) -> None:
        with recording.file.reading():
            table = recording.file.table(recording.run, columns.expected(named))
            fields = table.completed(columns.locate(table.names, named, table.place))
            self.parsed = Parsed(table, fields)
        used = {name for names in self.parsed.fields.values() for name in names}
        self.unread = [name or "(unnamed)" for name in table.names if name not in used]
        self.timeline = Timeline(self.parsed)
        self.idle = mark_ends(self.timeline, stated, columns.stated_fields(named), self.unread)
        """The keys of `stated` that have no effect on this run, each with the reason."""
        marks = self.timeline.marks
        self.ended = marks["terminated"] | marks["truncated"]
        self.unusable = marks["no_next"] & ~marks["terminated"]
        """Rows that nothing can be learned from, as where they led is not known."""

    def split(self, share: float) -> tuple[np.ndarray, np.ndarray]:
        """The rows to learn from, and those held out: whole episodes, by a draw that never changes.

        Of a log that is a single episode, the end is held out.
        """
        held = np.zeros(len(self.ended), bool)
        if share:
            lengths = np.diff(np.flatnonzero(np.r_[True, self.ended[:-1], True]))
            count = len(lengths)
            if count == 1:
                held[-max(round(share * len(held)), 1) :] = True
            else:
                order = np.argsort(np.random.RandomState(0).random_sample(count))
                held = np.repeat(order < min(max(round(share * count), 1), count - 1), lengths)
        return np.flatnonzero(~held & ~self.unusable), np.flatnonzero(held)

    def episodes(self, index: np.ndarray) -> int:
        """How many these rows belong to."""
        return int(self._cut(index)[:-1].sum()) + 1 if len(index) else 0

    def _cut(self, index: np.ndarray) -> np.ndarray:
        """Whether each of these rows is the last of its episode among them."""
        if len(index) == len(self.ended):
            return self.ended
        return self.ended[index] | np.r_[np.diff(index) > 1, index[-1] + 1 < len(self.ended)]

    def chunks(self, index: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows at a time, with their part of `index`. An unknown next observation is NaN."""
        timeline, marks = self.timeline, self.timeline.marks
        if not len(index):
            raise UserError(
                f"{self.parsed.table.place} has no row to learn from: each is held out, or ends an "
                "episode without terminating and has no next observation"
            )
        for some, cut in zip(
            timeline.pieces(index), timeline.pieces(self._cut(index)), strict=True
        ):
            at = slice(some[0], some[-1] + 1) if some[-1] - some[0] < len(some) else some
            rows = timeline.rows(at)
            rows["terminated"] = terminated = marks["terminated"][at]
            rows["truncated"] = marks["truncated"][at] | cut & ~terminated
            if (unknown := marks["no_next"][at]).any():
                stand_in = np.where(terminated[unknown, None], rows["observation"][unknown], np.nan)
                rows["next_observation"][unknown] = stand_in
            yield rows, some

    def notes(self) -> list[str]:
        """How each column was read, and what was made of the rows."""
        parsed, fields = self.parsed, self.parsed.fields
        read = []
        for field, names in fields.items():
            if field != columns.PROBABILITY or parsed.has_probability:
                words = any(parsed.labels.get((field, at)) for at in range(len(names)))
                source = columns.listed(names, 6) or "no column"
                read.append(f"{field} from {source}" + " (words)" * words)
        notes = ["; ".join(read), f"ignored: {columns.listed(self.unread) or 'no column'}"]
        if not parsed.has_next and not self.timeline.marks["terminated"].all():
            notes.append("next observations are those of the rows that follow")
        if not self.ended[:-1].any():
            notes.append("all rows are one episode")
        if lost := self.unusable.sum():
            notes.append(
                f"{lost:,} cut-off rows have no next observation, and are not learned from"
            )
        return notes + self.timeline.notes


def logged_run(recording: Recording, named: columns.Named, stated: Stated) -> LoggedRun:
    """The latest is kept, as its checks, its rows and each estimator ask for it in turn."""
    return _logged_run(recording, recording.file.digest(), json.dumps(named), stated)


@functools.lru_cache(maxsize=1)
def _logged_run(recording: Recording, digest: str, named: str, stated: Stated) -> LoggedRun:
    return LoggedRun(recording, json.loads(named), stated)
