"""Whether a log's actions are discrete or continuous, where no environment says so."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import PROBABILITY, listed
from pipeline.experience.log.imported import Imported
from pipeline.experience.log.parsing import Parsed
from pipeline.spaces import Space, is_bound

FEW_LEVELS = 20
"""So few different values, if they repeat, may be the levels of a discrete action."""
SAY_CONTINUOUS = "If the actions are continuous, write `continuous: true` beside `files`"


class Actions(NamedTuple):
    """Those of one run: `taken` if they are discrete, and otherwise the rest."""

    taken: list[Any] | None = None
    low: list[float] | None = None
    high: list[float] | None = None
    names: list[str] | None = None

    @classmethod
    def of(cls, log: Imported, continuous: bool | None) -> "Actions":
        parsed = log.parsed
        chunks = (rows["action"] for rows, _ in log.chunks(np.arange(len(log.ended))))
        if _seem_continuous(log) if continuous is None else continuous:
            require_numbers(parsed)
            ranges = np.array([(some.min(axis=0), some.max(axis=0)) for some in chunks])
            names = parsed.fields["action"]
            low, high = ranges[:, 0].min(axis=0).tolist(), ranges[:, 1].max(axis=0).tolist()
            return cls(None, low, high, names if len(names) == len(low) else None)
        require_one(parsed)
        taken = np.zeros(0)
        for some in chunks:
            taken = np.union1d(taken, some[~np.isin(some, taken)])
            limits.check("actions", len(taken))
        return cls(labels(parsed, taken))


def labels(parsed: Parsed, values: np.ndarray) -> list[Any]:
    """Discrete actions as the log writes them."""
    (words,) = parsed.words("action")
    return [words[int(value)] if words else plain(value) for value in values.tolist()]


def plain(label: Any) -> Any:
    """1.0 is the same label as 1."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _seem_continuous(log: Imported) -> bool:
    """Whole numbers are discrete, and many different fractions are continuous. Refuses the rest."""
    parsed = log.parsed
    if "action" not in parsed.not_discrete:
        return False
    if parsed.action_width > 1:
        return True
    levels, most = np.zeros(0), 50 * FEW_LEVELS
    for rows, _ in log.chunks(np.arange(len(log.ended))):
        if len(levels := np.union1d(levels, rows["action"])) > most:
            break
    fractions = np.count_nonzero(levels != np.rint(levels))
    varied = len(levels) > min(FEW_LEVELS, len(log.ended) / 2)
    if varied and fractions >= max(2, len(levels) / 4):
        return True
    raise UserError(
        f"{parsed.not_discrete['action']}, as the column holds only {listed(labels(parsed, levels), 8)}"
        f". {SAY_CONTINUOUS}; if these values are the only choices, write `continuous: false`"
    )


def require_one(parsed: Parsed, advice: str = f". {SAY_CONTINUOUS}") -> None:
    if parsed.action_width > 1:
        raise UserError(
            f"{parsed.where(0)}: action has {parsed.action_width} values in each row, and a discrete "
            f"action has one; number the choices in a single column{advice}"
        )


def require_numbers(parsed: Parsed) -> None:
    if words := parsed.words("action")[0]:
        raise UserError(
            f"{parsed.table.place}: the actions are words ({listed(words, 5)}), and continuous "
            "ones are numbers"
        )


def box(runs: Sequence[Actions], declared: Space | None) -> Spec | None:
    """The `unknown` environment's keys for continuous actions, or None for discrete ones.

    As for observations, the bounds are the first run's, so that a further run does not move them.
    """
    first = runs[0]
    for number, run in enumerate(runs):
        if len(run.low or ()) != len(first.low or ()):
            kinds = [
                f"continuous with {len(one.low)} dimensions" if one.low else "discrete"
                for one in (first, run)
            ]
            raise UserError(
                f"actions are {kinds[0]} in run 0 of the files, and {kinds[1]} in run {number}; "
                "all must be alike" + f". {SAY_CONTINUOUS}" * ("discrete" in kinds)
            )
    if not (first.low and first.high):
        return None
    low, high = first.low, first.high
    if declared:
        low = np.where(
            is_bound(declared.low), declared.low, np.minimum(low, declared.high)
        ).tolist()
        high = np.where(is_bound(declared.high), declared.high, np.maximum(high, low)).tolist()
    return {"action_low": low, "action_high": high, "action_names": first.names}


def not_as_drawn(log: Imported) -> list[str]:
    """A warning if continuous actions cannot be the draws that their densities belong to."""
    actions = log.timeline.sample()["action"]
    for column in actions.T:
        values, counts = np.unique(column, return_counts=True)
        for end, neighbour in ((0, 1), (-1, -2)):
            beside = counts[neighbour] if len(values) > FEW_LEVELS else 0
            if counts[end] > max(3 * beside + 10, len(column) / 100):
                return [
                    f"{counts[end] / len(column):.0%} of the actions are exactly {values[end]:g}, "
                    f"as if they were clipped or rounded. {PROBABILITY} is then not their density, "
                    "and ace and weighted_is are biased; log each action as it was drawn"
                ]
    return []
