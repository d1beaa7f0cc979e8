"""DataFrames and arrays that a notebook passes in the place of files."""

import weakref
from typing import Any

import numpy as np

from pipeline.errors import UserError

__incidental__ = ("HELD",)

HELD: "weakref.WeakValueDictionary[str, Held]" = weakref.WeakValueDictionary()
"""By name. A table can be listed in `files` for as long as something refers to it."""


class Held:
    """A copy of a DataFrame, an Arrow table, a structured array or a dict of arrays."""

    def __init__(self, table: Any) -> None:
        import joblib

        self.kind = type(table).__name__
        if hasattr(table, "to_pandas"):
            table = table.to_pandas()
        if hasattr(table, "reset_index"):
            table = table.reset_index(drop=not any(table.index.names))
            if not table.columns.is_unique:
                raise UserError(f"the {self.kind} has two columns of one name; keep one")
        if isinstance(table, np.ndarray):
            table = {name: table[name] for name in table.dtype.names or ()}
        if not hasattr(table, "items") or not len(table):
            raise UserError(
                f"this {self.kind} has no named columns with rows; pass a path, a DataFrame, or "
                "arrays as in {'observation': ..., 'action': ..., 'reward': ...}"
            )
        self.columns = {str(name): _copied(values) for name, values in table.items()}
        self.name = f"<{self.kind} {joblib.hash(self.columns)}>"


def hold(table: Any) -> Held:
    held = Held(table)
    return HELD.setdefault(held.name, held)


def _copied(values: Any) -> np.ndarray:
    if hasattr(values, "isna") and np.asarray(values).dtype == object:
        return values.to_numpy(object, copy=True, na_value=None)
    if isinstance(values, list | tuple):
        return np.fromiter(values, object)
    return np.array(values, ndmin=1)
