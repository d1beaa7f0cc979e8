"""Where a log's episodes end and how, from whatever its table and its user say of that.

A vector environment's resets get into a log in two ways. With `next_step` autoreset, Gymnasium's
default, the row after an episode's end is no transition: it goes from the final observation to the
next start, and pays 0. With `same_step`, the last row's next observation is that start. In both, an
episode seems to begin where the one before it ended.
"""

import re
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.formats.columns import ENDS, FLAGS, Named, listed, plain
from pipeline.experience.log.timeline import Timeline

NEARLY_ALL = 0.9
UNLIKELY = 1e-4
MOST_COMPARED = 20_000
MAY_MARK_ENDS = (
    r"(infos?_|is_|has_|new_|end_of_)?(episodes?|eps?|traj\w*|rollouts?|sessions?|games?|dones?"
    r"|termina\w+|truncat\w+|resets?|masks?|discounts?|continues?|step_types?|firsts?|last|new)"
    r"(_(ids?|idx|index|no|nr|num|number|flags?|float|starts?|ends?|begins?|done))?"
)
"""Names that are too unsure to be read unasked, and too likely to be ignored."""


class Stated(NamedTuple):
    """What the user says of a log, where its columns cannot. See `Log`."""

    one_step: bool | None = None
    ends: str | None = None
    time_limit: int | None = None
    autoreset: str | None = None


def mark_ends(
    timeline: Timeline, stated: Stated, named: Named, unread: list[str]
) -> dict[str, str]:
    """Drops rows that are no transitions, and sets the marks `terminated`, `truncated`, `no_next`.

    `named` are the fields that the user gave under `columns`. The result has each key of `stated`
    that neither bears on this log nor is true of it, with the reason.
    """
    marks, parsed = timeline.marks, timeline.parsed
    flags = {flag for flag in FLAGS if flag in marks}
    autoreset, idle = stated.autoreset or parsed.table.autoreset, {}
    marks.setdefault("no_next", np.zeros(len(timeline), bool))
    marks["led"] = np.zeros(len(timeline), bool)
    if stated.one_step:
        _refuse_longer_episodes(timeline, named)
        marks["ended"][:] = True
    else:
        _refuse_unclear(timeline, stated, flags, named, unread)
        if stated.autoreset not in (None, "none") and not marks["ended"].any():
            idle["autoreset"] = "no flag ends an episode, so no row can be told to be a reset"
        if autoreset in (None, "next_step"):
            _drop_resets(timeline, stated=bool(autoreset))
    _drop_final_observations(timeline)
    terminated, truncated = _flags(timeline, stated, flags, idle)
    ended = terminated | truncated
    ended[-1] = True
    cut = truncated & ~terminated & (marks["ended"] | ~marks["stream_ends"]) & ~marks["breaks"]
    if not parsed.has_next:
        marks["no_next"] = ended & ~marks["led"]
    elif (gaps := marks["no_next"] & ~ended).any():
        raise UserError(
            f"{timeline.where(gaps.argmax())}: the next observation is NaN or empty, as it may be "
            "only where an episode ends"
        )
    elif autoreset == "same_step":
        marks["no_next"] |= cut
        if cut.any():
            idle.pop("autoreset", None)
    elif not autoreset and _lead_to_resets(timeline, cut):
        marks["no_next"] |= cut
        timeline.warnings.append(
            "truncated rows have the next episode's start as their next observation, as a vector "
            "environment with same-step autoreset gives it, so that observation is not used. Log "
            "the final observation instead, or write `autoreset: none` if it is the true one"
        )
    marks["terminated"], marks["truncated"] = terminated, truncated
    return idle


def _refuse_longer_episodes(timeline: Timeline, named: Named) -> None:
    """`one_step` overrides the flags and ids that were found by their names, but not the user's."""
    marks = timeline.marks
    going = ~(marks["ended"] | marks.get("last", False))
    if (given := [field for field in ENDS if named.get(field)]) and going.any():
        raise UserError(
            f"{timeline.where(going.argmax())}: by `columns: {{{given[0]}: ...}}` this episode goes "
            "on, but `one_step: true` makes each row a whole episode; remove one of the two"
        )


def _refuse_unclear(
    timeline: Timeline, stated: Stated, flags: set[str], named: Named, unread: list[str]
) -> None:
    parsed, place, marks = timeline.parsed, timeline.parsed.table.place, timeline.marks
    meant = stated.ends or stated.time_limit
    if flags == {"done"} and not meant:
        column, *_ = parsed.fields.get("done") or parsed.fields["not_done"]
        longest = _steps(marks["ended"] | marks.get("last", marks["stream_ends"])).max()
        raise UserError(
            f"{place}: the column {column} cannot tell a task's end from a cut. Say what it means "
            "beside `files`: `ends: terminated` if the task ended, `ends: truncated` if episodes "
            f"were cut off, or `time_limit: {longest}` if they were cut at that step, which is the "
            "latest in the log, and ended otherwise"
        )
    if timeline.ends_by_step_alone and not (meant or flags or named.get("step")):
        raise UserError(
            f"{place}: {parsed.fields['step'][0]} starts over, although each row leads on to the "
            "next. If episodes end there, write `ends: terminated` or `ends: truncated` beside "
            "`files`; if all rows are one episode, write `columns: {step: null}`"
        )
    if flags or "last" in marks:
        return
    likely = [name for name in unread if re.fullmatch(MAY_MARK_ENDS, plain(name))]
    if likely and "episode" not in named and not (parsed.has_next and stated.ends):
        raise UserError(
            f"{place} has no flags or episode ids that were recognised, but {listed(likely)} may "
            "show where episodes end. Name it under `columns` beside `files`: as `episode` if it "
            "is an id, `is_first` if it is 1 on an episode's first row, `done` if it is 1 on the "
            "last, or `not_done` if it is 0 on the last. If it is none of these, write `columns: "
            "{episode: null}`"
        )
    if not (parsed.has_next or stated.time_limit or stated.one_step is False):
        others = f"If one of {listed(unread)} tells episodes apart, name it, as in " * bool(unread)
        others += "`columns: {episode: NAME}`. " * bool(unread)
        raise UserError(
            f"{place} has no next observations, flags or episode ids. {others}Beside `files`, "
            "write `one_step: true` if each row is a whole episode, as in a bandit's log, "
            "`time_limit: N` if every episode was cut off after N rows, or `one_step: false` only "
            "if all rows are one episode"
        )


def _drop_resets(timeline: Timeline, stated: bool) -> None:
    if len(found := _reset_rows(timeline, stated)):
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


def _flags(
    timeline: Timeline, stated: Stated, flags: set[str], idle: dict[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are terminated, and which truncated. Keys without effect are added to `idle`."""
    marks, parsed, none = timeline.marks, timeline.parsed, np.zeros(len(timeline), bool)
    marks["breaks"] = none
    if stated.one_step:
        return ~none, none
    terminated, truncated = marks.get("terminated", none), marks.get("truncated", none)
    ended = marks["ended"] | marks.get("last", none)
    if stated.one_step is False and ended.all() and len(ended) > 1:
        idle["one_step"] = "every row ends an episode"
    marked = flags & {"truncated", "done"} or "last" in marks or parsed.table.autoreset
    if parsed.has_next and not marked:
        marks["breaks"] = _breaks(timeline, ended | marks["stream_ends"])
        ended = ended | marks["breaks"]
    if stated.time_limit:
        steps = _steps(ended | marks["stream_ends"])
        reached = steps % stated.time_limit == 0
        truncated = truncated | reached & ~terminated
        if reached.any() and terminated[reached].all():
            idle["time_limit"] = (
                f"every episode that reaches it is flagged by {parsed.fields['terminated'][0]}. If "
                f"that marks cuts too, write `columns: {{done: {parsed.fields['terminated'][0]}}}`"
            )
        elif not reached.any() and (stated.ends or flags - {"done"} or not ended.any()):
            idle["time_limit"] = f"the longest episode has {steps.max():,} steps"

    # What `done`, an id or a break ends, and neither flag explains.
    rest = ended & ~terminated & ~truncated
    if "done" in flags and "terminated" not in flags:
        rest &= marks["done"]
        meaning = stated.ends or "terminated"
    else:
        rest &= ~marks.get("done", none)
        by_breaks = marks["breaks"].any()
        surely_cut = flags - {"is_last"} or (by_breaks and not stated.time_limit)
        meaning = stated.ends or ("truncated" if surely_cut else "terminated")
        if by_breaks and meaning == "terminated" and not flags:
            rest |= marks["stream_ends"] & ~truncated
        if rest.any() and by_breaks and not (stated.ends or meaning == "terminated"):
            timeline.warnings.append(
                f"{rest.sum():,} rows do not lead on to the next, and no column marks truncation, "
                "so each counts as the cut-off end of an episode. If tasks ended there, write "
                "`ends: terminated` beside `files`; `ends: truncated` confirms that they were cut"
            )
        elif rest.any():
            timeline.notes.append(
                f"{rest.sum():,} episodes end without a flag, and count as {meaning} (set by `ends`)"
            )
    terminated = terminated | rest & (meaning == "terminated")
    if stated.ends and not rest.any():
        ends = ended | truncated
        if not ends.any():
            idle["ends"] = "no flag, id or break between rows in order shows where episodes end"
        elif (other := terminated[ends] != (stated.ends == "terminated")).any():
            idle["ends"] = (
                f"its flags and `time_limit` explain every end, and {other.sum():,} are not "
                f"{stated.ends}. To have one flag's column read as the other's, name it under "
                "`columns`"
            )
    cut = ended | marks["stream_ends"]
    cut[-1] = ended[-1]
    return terminated, truncated | cut & ~terminated


def _steps(last: np.ndarray) -> np.ndarray:
    """Each row's step in its episode, from 1, given which rows end one."""
    firsts = np.flatnonzero(np.r_[True, last[:-1]])
    return np.arange(1, len(last) + 1) - np.repeat(firsts, np.diff(firsts, append=len(last)))


def _breaks(timeline: Timeline, ended: np.ndarray) -> np.ndarray:
    """The rows that do not lead on to the next; or none, if rows are in no order."""
    going, breaks = np.flatnonzero(~ended[:-1]), np.zeros(len(ended), bool)
    breaks[going] = ~timeline.leads_on(going)
    return breaks & (2 * breaks.sum() <= len(going))


def _reset_rows(timeline: Timeline, stated: bool) -> np.ndarray:
    """The rows that `next_step` autoreset added. Unless `stated`, none or all that are certain."""
    marks = timeline.marks
    ends = np.flatnonzero(marks["ended"] & ~marks["stream_ends"])
    fits = marks["unpaid"][ends + 1] & ~marks["ended"][ends + 1] & ~marks["no_action"][ends + 1]
    if len(ends) and fits.mean() >= NEARLY_ALL:
        fits &= timeline.leads_on(ends)
    if len(ends) and fits.mean() >= NEARLY_ALL:
        return ends[fits] + 1 if stated or _are_resets(timeline, ends[fits]) else ends[:0]
    if stated and not fits.all():
        raise UserError(
            f"{timeline.where(ends[fits.argmin()] + 1)}: with `autoreset: next_step` this row would "
            "start where the episode above ended, pay 0 and have no flag; it does not"
        )
    return ends[:0]


def _are_resets(timeline: Timeline, ends: np.ndarray) -> bool:
    """The rows after `ends` could be resets, or else first steps that happen to pay nothing."""
    rows, marks = timeline.sample(), timeline.marks
    ordinary = ~marks["ended"] & ~np.r_[False, marks["ended"][:-1]]
    unpaid = marks["unpaid"][ordinary].mean() if ordinary.any() else 1.0
    shown = ends[ends + 1 < len(rows)]
    last, after, usual = rows[shown], rows[shown + 1], rows[ordinary[: len(rows)]]
    # The log's first row is a true first step.
    leave, reach = (
        (after[name] == rows["observation"][0]).all(axis=1)
        for name in ("observation", "next_observation")
    )
    many = len(shown) >= 3
    odd_last, odd_after = _unusual(last, usual), _unusual(after, usual)
    evident = (
        (not marks["unpaid"][0] and unpaid ** len(ends) < UNLIKELY and (many or ordinary.sum() > 9))
        or (many and reach.all() and not leave.all())
        or (reach.sum() >= 10 and not leave.any())
        or (many and odd_after > 0.5 and odd_last < 0.25 and not leave.any())
    )
    if timeline.parsed.has_next:
        if evident:
            return True
        if not many or leave.all() or odd_after < 0.25:
            return False
    elif not evident:
        return False
    raise UserError(
        f"{timeline.where(ends[0] + 1)}: this row, like the others that follow an episode's end, "
        "may be a vector environment's reset and no transition. Beside `files`, write `autoreset: "
        "next_step` if it is (Gymnasium's default), `autoreset: same_step` if an episode's last "
        "next observation is the reset, or else `autoreset: none`"
    )


def _lead_to_resets(timeline: Timeline, truncated: np.ndarray) -> bool:
    """Whether truncated rows give the next episode's start as their next observation.

    They also lead to the row below where a task goes on past the cut; but by an ordinary move.
    """
    marks = timeline.marks
    cuts = np.flatnonzero(truncated & ~marks["stream_ends"])[:MOST_COMPARED]
    if not len(cuts) or timeline.leads_on(cuts).mean() < NEARLY_ALL:
        return False
    rows = timeline.sample()
    usual = rows[~(marks["ended"] | truncated)[: len(rows)]]
    last = timeline.rows(cuts[: len(rows)])
    back, usually_back = (
        (some["next_observation"] == rows["observation"][0]).all(axis=1) for some in (last, usual)
    )
    chance = (usually_back.sum() + 1) / (len(usual) + 1)
    return _unusual(last, usual) > 0.25 or bool(back.all() and chance ** len(last) < UNLIKELY)


def _unusual(rows: np.ndarray, usual: np.ndarray) -> float:
    """The share of `rows` that move as the `usual` ones never do, or further than 99% of them."""
    rows, usual = rows[:MOST_COMPARED], usual[:MOST_COMPARED]
    if not len(rows) or len(usual) < 10:
        return np.nan
    own, known = (
        np.hstack([some["observation"], some["next_observation"]]) for some in (rows, usual)
    )
    own, known = (moves.view(f"V{moves[0].nbytes}").ravel() for moves in (own, known))
    if np.count_nonzero(np.unique(known, return_counts=True)[1] == 1) < 0.1 * len(known):
        return float(np.mean(~np.isin(own, known)))
    own, known = (abs(some["next_observation"] - some["observation"]) for some in (rows, usual))
    unit = np.maximum(np.quantile(known, 0.99, axis=0), 1e-12)
    longest = np.quantile((known / unit).max(axis=1), 0.99)
    return float(np.mean((own / unit).max(axis=1) > longest * (1 + 1e-6)))
