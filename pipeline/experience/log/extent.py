"""The ranges and labels of a log's observations and actions, and the environment that they imply."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import VECTORS, field_of, listed, refuse_near_twins
from pipeline.experience.log.logged_run import LoggedRun
from pipeline.experience.log.parsing import Parsed
from pipeline.spaces import Space, is_bound

FEW_LEVELS = 20
"""So few different values, if they repeat, may be the levels of a discrete action."""
SAY_CONTINUOUS = "If the actions are continuous, write `continuous: true` beside `files`"


class Extent(NamedTuple):
    actions: Sequence[Any]
    """The fields of `Actions`."""
    whole: bool
    low: list[float]
    high: list[float]
    words: list[list[str] | None]
    """For each dimension of the observation."""
    names: list[str] | None
    """The names of the dimensions, where they are the user's own."""
    key_paths: list[list[str | int]] | None
    """Where an observation may be given as a dict, the keys that lead to each part."""

    @classmethod
    def of(cls, log: LoggedRun, continuous: bool | None) -> "Extent":
        parsed, whole = log.parsed, True
        low, high = np.array(np.inf), np.array(-np.inf)
        for rows, _ in log.chunks(np.arange(len(log.ended))):
            seen = np.empty((rows["observation"].shape[1], 2 * len(rows)))
            np.concatenate([rows[name].T for name in VECTORS], axis=1, out=seen)
            whole = whole and not (seen > np.floor(seen)).any()
            low = np.fmin(low, np.fmin.reduce(seen, axis=1))
            high = np.fmax(high, np.fmax.reduce(seen, axis=1))
        names = parsed.fields["observation"]
        own = len(names) == len(low) and not any(field_of(name) == VECTORS[0] for name in names)
        paths = parsed.table.key_paths(names)
        plain_columns = paths == [[name] for name in names]
        keyed = any(isinstance(key, str) for path in paths for key in path) and not (
            plain_columns and (own or len(names) == 1 or field_of(names[0]) == VECTORS[0])
        )
        return cls(
            Actions.of(log, continuous), whole, low.tolist(), high.tolist(),
            parsed.words("observation"), names if own else None, paths if keyed else None,
        )  # fmt: skip


def implied(
    extents: Sequence[Extent], declared: tuple[Space, Space] | None, actions: list[Any] | None
) -> Spec:
    """The `unknown` environment of some runs. `declared` are the first one's own spaces, if any.

    It is part of every result's key. So real bounds come from the first run alone, and a further
    run changes it only by bringing a new action or discrete state, which needs weights of its own.
    """
    first = extents[0]
    for run, extent in enumerate(extents):
        if len(extent.low) != len(first.low):
            raise UserError(
                f"observations have {len(first.low)} dimensions in run 0 of the files, and "
                f"{len(extent.low)} in run {run}; all must have the same"
            )
    discrete = declared[0].discrete if declared else all(extent.whole for extent in extents)
    spanned = extents if discrete else [first]
    low = np.min([extent.low for extent in spanned], axis=0)
    high = np.max([extent.high for extent in spanned], axis=0)
    spec: Spec = {"name": "unknown", "discrete": discrete, "names": first.names}
    if first.key_paths:
        spec["key_paths"] = first.key_paths
    if declared:
        space = declared[0]
        low = np.where(is_bound(space.low), space.low, low)
        high = np.where(is_bound(space.high), space.high, high)
        spec["shape"] = list(space.shape) if len(space.shape) > 1 else None
    if any(first.words):
        spec["state_labels"] = labels = [
            ordered({word for extent in extents for word in extent.words[d] or ()}) or None
            for d in range(len(low))
        ]
        high = np.array(
            [len(own) - 1 if own else top for own, top in zip(labels, high, strict=True)]
        )
    spec |= {"low": low.tolist(), "high": high.tolist()}
    runs = [Actions(*extent.actions) for extent in extents]
    if bounds := _box(runs, declared[1] if declared else None):
        return spec | bounds
    taken = {action for run in runs for action in run.taken or ()}
    taken |= set(range(declared[1].states)) if declared else set()
    if declared and declared[1].dimensions == 1:  # such a space may count from another number
        taken = {int(action + declared[1].low[0]) for action in taken}
    actions = actions or ordered(taken)
    if actions != list(range(len(actions))):
        spec["action_labels"] = actions
    return spec | {"actions": len(actions)}


def ordered(labels: set[Any]) -> list[Any]:
    """Sorted, so that the order of the rows does not matter. Near twins are refused."""
    refuse_near_twins(labels)
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


class Actions(NamedTuple):
    """One run's actions: those `taken` if they are discrete, and otherwise their bounds and names."""

    taken: list[Any] | None = None
    low: list[float] | None = None
    high: list[float] | None = None
    names: list[str] | None = None

    @classmethod
    def of(cls, log: LoggedRun, continuous: bool | None) -> "Actions":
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
        return cls(action_labels(parsed, taken))


def action_labels(parsed: Parsed, values: np.ndarray) -> list[Any]:
    """Discrete actions as the log writes them."""
    (words,) = parsed.words("action")
    return [words[int(value)] if words else plain_label(value) for value in values.tolist()]


def plain_label(label: Any) -> Any:
    """1.0 is the same label as 1."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _seem_continuous(log: LoggedRun) -> bool:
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
    shown = listed(action_labels(parsed, levels), 8)
    raise UserError(
        f"{parsed.not_discrete['action']}, as the column holds only {shown}"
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


def _box(runs: Sequence[Actions], declared: Space | None) -> Spec | None:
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
