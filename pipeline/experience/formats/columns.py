"""The columns of a log, and the names that they go by in any format."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.errors import UserError

PROBABILITY = "behaviour_probability"
VECTORS = ("observation", "next_observation")
FLAGS = ("terminated", "truncated")
SCALARS = ("action", PROBABILITY, "reward", *FLAGS)

CHUNK_CELLS = 200_000

_OTHER_NAMES = {
    "observations": "observation",
    "next_observations": "next_observation",
    "actions": "action",
    "behaviour_probabilities": PROBABILITY,
    "rewards": "reward",
    "terminations": "terminated",
    "terminals": "terminated",
    "truncations": "truncated",
    "timeouts": "truncated",
}


class Chunk(NamedTuple):
    """Some rows of a log, unchecked. Row i is found at `place` and `numbers[i]`."""

    columns: dict[str, np.ndarray]
    """Floats, (rows, dimensions) for observations and else (rows,)."""
    place: str
    numbers: Sequence[int]


def plain(name: str) -> str:
    name = re.sub(r"[\s\-_]+", "_", name.strip(" \t\xa0#").lower()).replace("behavior", "behaviour")
    return _OTHER_NAMES.get(name, name)


def locate(
    written: Sequence[str], place: str, optional: Sequence[str] = (PROBABILITY,)
) -> dict[str, list[int]]:
    """The positions of each field's columns. An observation is one column, or numbered ones."""
    names, found = list(map(plain, written)), {}
    for field in (*VECTORS, *SCALARS):
        wanted = [field]
        if field in VECTORS:
            numbered = {name for name in names if re.fullmatch(rf"{field}_\d+", name)}
            wanted = [f"{field}_{d}" for d in range(len(numbered))] or wanted
        if field in optional and wanted[0] not in names:
            continue
        for name in wanted:
            if names.count(name) != 1:
                several = " (or several, numbered from 0)" * (name in VECTORS)
                raise UserError(
                    f"{place}: a log needs one column {name}{several}, and this has "
                    f"{names.count(name)}. Its columns are: {', '.join(written)[:300]}"
                )
        found[field] = list(map(names.index, wanted))
    return found


def joined(field: str, parts: Sequence[np.ndarray], place: str) -> np.ndarray:
    """Arrays (rows, ...) as the column of a chunk."""
    for part in parts:
        if part.dtype.kind not in "biuf":
            raise UserError(f"{place}: {field} is of type {part.dtype}; it must hold numbers")
    values = np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float64)
    if field in VECTORS:
        return values
    if values.shape[1] != 1:
        raise UserError(
            f"{place}: {field} has {values.shape[1]} values in each row; it must have one"
        )
    return values[:, 0]


def refuse_lengths(place: str, observations: int, actions: int) -> UserError:
    """For layouts that keep each episode's observations in one sequence."""
    return UserError(
        f"{place} has {observations} observations and {actions} actions; it needs "
        f"{actions + 1} observations, the last being where its last action led"
    )
