"""Fits a log's rows to an environment: numbers its labels, and refuses what lies outside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats.columns import PROBABILITY, VECTORS, listed
from pipeline.experience.log.extent import ordered
from pipeline.experience.log.imported import Imported

ROUNDING = 0.0051
"""How far a probability that was logged with two decimals can lie from the stated one."""
WIDEN = "; to allow more, write `environment: {name: unknown, ...}` with the ranges"


class Fit(NamedTuple):
    environment: Environment
    actions: Sequence[int | str] | None
    """What the log calls each of the environment's actions, if not by its number."""
    policy: Behaviour | None
    """Gives the probabilities that the log lacks, which else are NaN."""
    any_state: bool
    """Whether discrete states may lie outside the environment's."""


def transitions(log: Imported, index: np.ndarray, fit: Fit) -> Iterator[np.ndarray]:
    environment, parsed, space = fit.environment, log.parsed, fit.environment.space
    if (dimensions := sum(parsed.widths)) != space.dimensions:
        raise UserError(
            f"{parsed.where(0)}: observation has {dimensions} dimensions, but those of "
            f"{environment.name} have {space.dimensions}"
        )
    states = _state_numbers(log, fit)
    for rows, some in log.chunks(index):
        chunk = _Chunk(log, rows, some)
        rows["action"] = _action_numbers(chunk, fit)
        for name in VECTORS:
            for dimension, numbers in states.items():
                codes = rows[name][:, dimension]
                codes[:] = numbers[np.nan_to_num(codes, nan=-1).astype(np.int64)]
            if space.discrete and not fit.any_state:
                _check_states(chunk, name, environment)
        if fit.policy:
            _apply(fit.policy, environment, chunk)
        yield rows


class _Chunk(NamedTuple):
    log: Imported
    rows: np.ndarray
    at: np.ndarray

    def require(self, name: str, values: np.ndarray, sound: np.ndarray, right: str) -> None:
        if not sound.all():
            row, *dimension = np.argwhere(~sound)[0]
            value = values[row, *dimension]
            raise UserError(
                f"{self.log.timeline.where(self.at[row])}: {'_'.join([name, *map(str, dimension)])} "
                f"is {repr(value) if isinstance(value, str) else f'{value:.15g}'}; it must be {right}"
            )


def _action_numbers(chunk: _Chunk, fit: Fit) -> np.ndarray:
    logged, (words,) = chunk.rows["action"].copy(), chunk.log.parsed.words("action")
    count, widen = fit.environment.actions, "" if fit.environment.simulated else WIDEN
    if not (words or fit.actions):
        right = f"a whole number from 0 to {count - 1}{widen or _RENAME}"
        chunk.require("action", logged, (logged >= 0) & (logged < count), right)
        return logged
    distinct, codes = np.unique(logged, return_inverse=True)
    labels = np.array([words[code] if words else code for code in distinct.tolist()], object)
    known = {str(label): number for number, label in enumerate(fit.actions or ())}
    numbers = np.array([known.get(str(label), -1) for label in labels])[codes]
    if numbers.min() < 0:
        right = (
            f"one of {listed(list(known))}" if known else f"a whole number from 0 to {count - 1}"
        )
        chunk.require("action", labels[codes], numbers >= 0, right + _RENAME)
    return numbers


_RENAME = "; `actions: [...]` beside `files` lists the log's own names for all actions, in order"


def _state_numbers(log: Imported, fit: Fit) -> dict[int, np.ndarray]:
    """For each dimension that holds words, their numbers in the environment, and a last NaN."""
    labels = getattr(fit.environment, "state_labels", None) or [None] * sum(log.parsed.widths)
    found = {}
    for dimension, words in enumerate(log.parsed.words("observation")):
        known = labels[dimension] or []
        new = sorted(set(words or ()) - set(known))
        if new:
            ordered({*known, *new})
        if bool(words) != bool(known) or (new and not fit.any_state):
            raise UserError(
                f"{log.parsed.table.place}: dimension {dimension} of the observation holds "
                f"{listed(new, 5) or 'numbers'}, but the environment has {listed(known, 5) or 'numbers'} "
                "there; leave out `environment`, or list the words under `state_labels` of `unknown`"
            )
        if words:
            numbers = {word: number for number, word in enumerate(known + new)}
            found[dimension] = np.array([*map(numbers.__getitem__, words), np.nan])
    return found


def _check_states(chunk: _Chunk, name: str, environment: Environment) -> None:
    values, space = chunk.rows[name], environment.space
    low, high = np.array(space.low), np.array(space.high)
    first, final = (np.array2string(bound.astype(int), threshold=8) for bound in (low, high))
    right = f"a whole number, with observations from {first} to {final}"
    sound = ~((values < low) | (values > high) | (values > np.floor(values)))
    chunk.require(name, values, sound, right + WIDEN * (not environment.simulated))


def _apply(policy: Behaviour, environment: Environment, chunk: _Chunk) -> None:
    rows = chunk.rows
    stated = policy.of(rows["observation"], rows["action"], environment)
    possible = (stated > 0) & (stated <= 1)
    chunk.require("action", rows["action"], possible, "one that the stated policy can take")
    if chunk.log.parsed.has_probability:
        agree = np.abs(rows[PROBABILITY] - stated) <= ROUNDING
        right = f"{stated[agree.argmin()]:g}, as `policy` states; remove `policy` to use the log's"
        chunk.require(PROBABILITY, rows[PROBABILITY], agree, right)
    else:
        rows[PROBABILITY] = stated
