"""Finding settings by the values of their parameters."""

import json
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.experiments.design import TIMES


def matching(label: str, settings: np.ndarray, parameters: dict[str, Any]) -> np.ndarray:
    """The numbers of the rows of `settings` that have all these values."""
    names, matches = settings.dtype.names or (), np.ones(len(settings), bool)
    for key, value in parameters.items():
        name = key if key in names else key.removesuffix("_").removeprefix("features.")
        if isinstance(value, dict) and "times" in value and name + TIMES in names:
            name, value = name + TIMES, value["times"]
        if name not in names:
            raise UserError(f"{label} has no parameter {key!r}. {choices(key, names)}")
        column = settings[name]
        values, inverse = np.unique(column, axis=0, return_inverse=True)
        equal = np.array([_matches(known.tolist(), value) for known in values])
        if (
            not equal.any()
            and isinstance(value, float)
            and values.ndim == 1
            and values.dtype == float
        ):
            equal = np.isclose(values, value, rtol=1e-14, atol=0)  # 3 times 0.1 is not quite 0.3
        if not equal.any():
            more = " and more" * (len(values) > 50)
            raise UserError(f"{label} has no {name} {value!r}; it has {values[:50].tolist()}{more}")
        matches &= equal[inverse]
    return np.flatnonzero(matches)


def _matches(stored: Any, wanted: Any) -> bool:
    if wanted is None:
        return stored in ("", "none") or stored != stored
    if isinstance(stored, str) and stored.startswith(('{"', "[")):
        if isinstance(wanted, str) and stored == wanted:
            return True
        stored = json.loads(stored)
    if isinstance(stored, dict):
        parts = wanted if isinstance(wanted, dict) else {"name": wanted}
        return all(key in stored and np.array_equal(stored[key], parts[key]) for key in parts)
    return np.array_equal(stored, wanted)
