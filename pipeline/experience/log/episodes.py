"""Where a log's episodes end and how, from whatever its table says of that."""

from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.formats.columns import FLAGS
from pipeline.experience.log import resets
from pipeline.experience.log.timeline import Timeline


class Stated(NamedTuple):
    """What the user says of a log, where its columns cannot. See `Log`."""

    one_step: bool | None = None
    ends: str | None = None
    time_limit: int | None = None
    autoreset: str | None = None


def mark_ends(timeline: Timeline, stated: Stated) -> None:
    """Drops rows that are no transitions, and sets the marks `terminated`, `truncated`, `no_next`."""
    marks, parsed = timeline.marks, timeline.parsed
    flags = {flag for flag in FLAGS if flag in marks}
    autoreset = stated.autoreset or parsed.table.autoreset
    _refuse_unclear(timeline, stated, flags)
    marks.setdefault("no_next", np.zeros(len(timeline), bool))
    marks["led"] = np.zeros(len(timeline), bool)
    if stated.one_step:
        marks["ended"][:] = True
    elif autoreset in (None, "next_step"):
        _drop_resets(timeline, stated=bool(autoreset))
    _drop_final_observations(timeline)
    terminated, truncated = _flags(timeline, stated, flags)
    breaks = np.zeros(len(timeline), bool)
    marked = flags & {"truncated", "done"} or "last" in marks or parsed.table.autoreset
    if parsed.has_next and not marked:
        breaks = _breaks(timeline, terminated | truncated)
    ended = terminated | truncated | breaks
    ended[-1] = True
    cut = truncated & ~terminated & (marks["ended"] | ~marks["stream_ends"])
    if not parsed.has_next:
        marks["no_next"] = ended & ~marks["led"]
    elif (gaps := marks["no_next"] & ~ended).any():
        raise UserError(
            f"{timeline.where(gaps.argmax())}: the next observation is NaN or empty, as it may be "
            "only where an episode ends"
        )
    elif autoreset == "same_step":
        marks["no_next"] |= cut
    elif not autoreset and resets.lead_to_resets(timeline, cut):
        marks["no_next"] |= cut
        timeline.warnings.append(
            "truncated rows have the next episode's start as their next observation, as a vector "
            "environment with same-step autoreset gives it, so that observation is not used. Log "
            "the final observation instead, or write `autoreset: none` if it is the true one"
        )
    marks["terminated"], marks["truncated"] = terminated, truncated | breaks


def _refuse_unclear(timeline: Timeline, stated: Stated, flags: set[str]) -> None:
    parsed, place = timeline.parsed, timeline.parsed.table.place
    if stated.one_step:
        return
    if flags == {"done"} and not (stated.ends or stated.time_limit):
        raise UserError(
            f"{place}: the column {parsed.fields['done'][0]} cannot tell a task's end from a cut. "
            "Say what it means beside `files`: `ends: terminated` if the task ended, `ends: "
            "truncated` if episodes were cut off, or `time_limit: 200` if they were cut at that "
            "step and ended otherwise"
        )
    told = stated.time_limit or stated.one_step is False
    if not (flags or parsed.has_next or "last" in timeline.marks or told):
        raise UserError(
            f"{place} has no next observations, flags or episode ids. Beside `files`, write "
            "`one_step: true` if each row is a whole episode, as in a bandit's log, or `one_step: "
            "false` if all rows are one episode; or name the ids, as in `columns: {episode: NAME}`"
        )


def _drop_resets(timeline: Timeline, stated: bool) -> None:
    if len(found := resets.reset_rows(timeline, stated)):
        (timeline.notes if stated else timeline.warnings).append(
            f"{len(found):,} rows are a vector environment's resets (next-step autoreset), not "
            "transitions, and are dropped"
            + ". Write `autoreset: next_step` to confirm"
            * (not stated)
        )
        _merge_upwards(timeline, found)


def _drop_final_observations(timeline: Timeline) -> None:
    """An episode may close with a row that holds only where it ended, as in RLDS."""
    marks = timeline.marks
    found = np.flatnonzero(marks["no_action"] | marks.get("is_last", False))
    if not len(found):
        return
    closes = marks["ended"] | marks.get("last", marks["stream_ends"])
    sound = (closes[found] | marks["ended"][found - 1]) & marks["unpaid"][found]
    sound &= (np.diff(found, prepend=-1) > 1) & ("follows" in marks or marks["no_next"][found])
    if "last" in marks:
        sound &= ~marks["last"][found - 1]
    if not sound.all():
        row = found[sound.argmin()]
        raise UserError(
            f"{timeline.where(row)}: action is NaN or empty; only a row that holds nothing but an "
            "episode's final observation may lack one"
            if marks["no_action"][row]
            else f"{timeline.where(row)}: a row with is_last holds only a final observation and "
            "pays nothing; if it is a step, write `columns: {done: is_last}`"
        )
    timeline.notes.append(f"{len(found):,} rows hold only an episode's final observation")
    marks["ended"][found] = True
    _merge_upwards(timeline, found)


def _merge_upwards(timeline: Timeline, rows: np.ndarray) -> None:
    """Drop rows whose observation is where the row above led. That row takes over their marks."""
    marks = timeline.marks
    for name in marks.keys() & {*FLAGS, "ended", "last", "stream_ends"}:
        marks[name][rows - 1] |= marks[name][rows]
    marks["led"][rows - 1] = True
    kept = np.ones(len(timeline), bool)
    kept[rows] = False
    timeline.keep(kept)


def _flags(timeline: Timeline, stated: Stated, flags: set[str]) -> tuple[np.ndarray, np.ndarray]:
    marks, none = timeline.marks, np.zeros(len(timeline), bool)
    if stated.one_step:
        return ~none, none
    terminated, truncated = marks.get("terminated", none), marks.get("truncated", none)
    ended = marks["ended"] | marks.get("last", none)
    if stated.time_limit:
        firsts = np.flatnonzero(np.r_[True, (ended | marks["stream_ends"])[:-1]])
        steps = np.arange(1, len(none) + 1) - np.repeat(firsts, np.diff(firsts, append=len(none)))
        truncated = truncated | (steps % stated.time_limit == 0) & ~terminated
    # What `done` or an id ends, and no flag explains.
    rest = ended & ~terminated & ~truncated
    if "done" in flags:
        terminates = stated.ends != "truncated" and "terminated" not in flags
        terminated = terminated | rest & marks["done"] & terminates
    elif rest.any():
        meaning = stated.ends or ("truncated" if flags - {"is_last"} else "terminated")
        terminated = terminated | rest & (meaning == "terminated")
        timeline.notes.append(
            f"{rest.sum():,} episodes end without a flag, and count as {meaning} (set by `ends`)"
        )
    cut = ended | marks["stream_ends"]
    cut[-1] = ended[-1]
    return terminated, truncated | cut & ~terminated


def _breaks(timeline: Timeline, ended: np.ndarray) -> np.ndarray:
    """Where a row does not lead to the next, its episode was cut; unless rows are in no order."""
    going, breaks = np.flatnonzero(~ended[:-1]), np.zeros(len(ended), bool)
    breaks[going] = ~timeline.leads_on(going)
    if 2 * breaks.sum() > len(going):
        return np.zeros_like(breaks)
    if breaks.any():
        timeline.warnings.append(
            f"{breaks.sum():,} rows do not lead on to the next, and no column marks truncation, so "
            "each counts as the cut-off end of an episode. If tasks ended there, add `terminated`"
        )
    return breaks
