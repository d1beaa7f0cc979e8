"""What a recorded transition must satisfy, whatever file it came from."""

from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.core import limits
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats.columns import FLAGS, PROBABILITY, VECTORS, Chunk
from pipeline.experience.transitions import transition_dtype

ROUNDING = 0.0051
"""How far a probability that was logged with two decimals can lie from the stated one."""


def transitions(
    chunks: Iterable[Chunk], environment: Environment | None, policy: Behaviour | None = None
) -> Iterator[np.ndarray]:
    """One run's rows. Probabilities that it lacks come from `policy`, or else are NaN."""
    logged = dimensions = None
    for chunk in chunks:
        columns = chunk.columns
        if logged is None:
            logged = PROBABILITY in columns and not np.isnan(columns[PROBABILITY]).all()
            dimensions = environment.space.dimensions if environment else None
        dimensions = dimensions or max(columns["observation"].shape[1], 1)
        rows = np.zeros(len(chunk.numbers), transition_dtype(dimensions))
        for name in rows.dtype.names or ():
            values = columns.get(name, np.full(len(rows), np.nan))
            if name in VECTORS and values.shape[1] != dimensions:
                raise UserError(
                    f"{chunk.place} {chunk.numbers[0]}: {name} has {values.shape[1]} dimensions, "
                    f"but {f'those of {environment.name}' if environment else 'the first'} "
                    f"have {dimensions}"
                )
            if name == PROBABILITY and not logged:
                _require(chunk, name, values, np.isnan(values), "left out, as in the first rows")
            else:
                _require(chunk, name, values, *_rule(name, values, environment))
            rows[name] = values
        if policy and environment:
            _apply(policy, environment.actions, chunk, rows, logged)
        yield rows


def _rule(name: str, values: np.ndarray, environment: Environment | None) -> tuple[np.ndarray, str]:
    """Which values are sound, and what the others should be."""
    widen = ""
    if environment and not environment.simulated:
        widen = "; to allow more, write `environment: {name: unknown, ...}` with the ranges"
    if name == "action":
        last = (environment.actions if environment else limits.LIMITS["actions"]) - 1
        return _whole(values, 0, last), f"a whole number from 0 to {last}{widen}"
    if name == PROBABILITY:
        return (values > 0) & (values <= 1), "above 0 and at most 1"
    if name in FLAGS:
        return _whole(values, 0, 1), "0 or 1 (or false or true)"
    if name in VECTORS and environment and environment.space.discrete:
        low, high = np.array(environment.space.low), np.array(environment.space.high)
        first, final = (np.array2string(bound.astype(int), threshold=8) for bound in (low, high))
        right = f"a whole number, with observations from {first} to {final}{widen}"
        return _whole(values, low, high), right
    return np.isfinite(values), "a finite number"


def _whole(values: np.ndarray, low: np.ndarray | int, high: np.ndarray | int) -> np.ndarray:
    return (values >= low) & (values <= high) & (values == np.round(values))


def _require(chunk: Chunk, name: str, values: np.ndarray, sound: np.ndarray, right: str) -> None:
    if not sound.all():
        row, *dimension = np.argwhere(~sound)[0]
        value = values[row, *dimension]
        raise UserError(
            f"{chunk.place} {chunk.numbers[row]}: {'_'.join([name, *map(str, dimension)])} is "
            f"{'NaN or empty' if np.isnan(value) else f'{value:.15g}'}; it must be {right}"
        )


def _apply(policy: Behaviour, actions: int, chunk: Chunk, rows: np.ndarray, logged: bool) -> None:
    stated = policy.of(rows["observation"], rows["action"], actions)
    possible = (stated > 0) & (stated <= 1)
    _require(chunk, "action", rows["action"], possible, "one that the stated policy can take")
    if logged:
        agree = np.abs(rows[PROBABILITY] - stated) <= ROUNDING
        right = f"{stated[agree.argmin()]:g}, as `policy` states; remove `policy` to use the log's"
        _require(chunk, PROBABILITY, rows[PROBABILITY], agree, right)
    else:
        rows[PROBABILITY] = stated
