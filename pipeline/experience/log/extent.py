"""What one pass over a log learns of it, and the environment that this implies."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.errors import UserError
from pipeline.experience.formats.columns import VECTORS, field_of
from pipeline.experience.log.actions import Actions, box
from pipeline.experience.log.imported import Imported
from pipeline.spaces import Space, is_bound


class Extent(NamedTuple):
    actions: Sequence[Any]
    """The fields of `Actions`."""
    whole: bool
    low: list[float]
    high: list[float]
    words: list[list[str] | None]
    """For each dimension of the observation."""
    names: list[str] | None
    """Of the dimensions, where they are the user's own."""

    @classmethod
    def of(cls, log: Imported, continuous: bool | None) -> "Extent":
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
        return cls(
            Actions.of(log, continuous), whole, low.tolist(), high.tolist(),
            parsed.words("observation"), names if own else None,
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
    if bounds := box(runs, declared[1] if declared else None):
        return spec | bounds
    taken = {action for run in runs for action in run.taken or ()}
    taken |= set(range(declared[1].states)) if declared else set()
    actions = actions or ordered(taken)
    if actions != list(range(len(actions))):
        spec["action_labels"] = actions
    return spec | {"actions": len(actions)}


def ordered(labels: set[Any]) -> list[Any]:
    """Sorted, so that the order of the rows does not matter. Near twins are refused."""
    spelled: dict[str, Any] = {}
    for label in sorted(labels, key=str):
        words = unicodedata.normalize("NFKC", str(label)).casefold().rstrip(".").split()
        twin = spelled.setdefault(" ".join(words), label)
        if twin != label and len(str(label)) > 1:
            raise UserError(
                f"the files hold both {twin!r} and {label!r}. If they are one label, spell them "
                "alike; if they are two, give them names that differ by more than case or spacing"
            )
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
