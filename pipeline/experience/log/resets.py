"""Recognises the two ways in which a vector environment's resets get into a log.

With `next_step` autoreset, Gymnasium's default, the row after an episode's end is no transition:
it goes from the final observation to the next start, and pays 0. With `same_step`, the last row's
next observation is that start. In both, an episode seems to begin where the one before it ended.
"""

import numpy as np

from pipeline.errors import UserError
from pipeline.experience.log.timeline import Timeline

NEARLY_ALL = 0.9
UNLIKELY = 1e-4
MOST_COMPARED = 20_000


def reset_rows(timeline: Timeline, stated: bool) -> np.ndarray:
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


def lead_to_resets(timeline: Timeline, truncated: np.ndarray) -> bool:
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
