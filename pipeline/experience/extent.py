"""What one pass over a log learns of it, and the environment that this implies."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.errors import UserError
from pipeline.spaces import Space, is_bound


class Extent(NamedTuple):
    rows: int
    has_probability: bool
    actions: int
    whole: bool
    low: list[float]
    high: list[float]

    @classmethod
    def of(cls, chunks: Iterable[np.ndarray]) -> "Extent":
        count, known, actions, whole = 0, True, 0, True
        low, high = np.array(np.inf), np.array(-np.inf)
        for rows in chunks:
            seen = np.concatenate([rows["observation"], rows["next_observation"]]).T.copy()
            count, actions = count + len(rows), max(actions, int(rows["action"].max()) + 1)
            known = known and not np.isnan(rows["behaviour_probability"][0])
            whole = whole and bool((seen == np.round(seen)).all())
            low, high = np.minimum(low, seen.min(axis=1)), np.maximum(high, seen.max(axis=1))
        return cls(count, known, actions, whole, low.tolist(), high.tolist())


def implied(extents: Sequence[Extent], declared: tuple[Space, Space] | None) -> Spec:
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
    actions = max(extent.actions for extent in extents)
    spec: Spec = {"name": "unknown", "discrete": discrete}
    if declared:
        space, actions = declared[0], max(actions, declared[1].states)
        low = np.where(is_bound(space.low), space.low, low)
        high = np.where(is_bound(space.high), space.high, high)
        spec["shape"] = list(space.shape) if len(space.shape) > 1 else None
    return spec | {"actions": actions, "low": low.tolist(), "high": high.tolist()}
