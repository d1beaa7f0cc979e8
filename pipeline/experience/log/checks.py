"""Fits a log's rows to an environment: numbers its labels, and refuses what lies outside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats.columns import PROBABILITY, VECTORS, listed
from pipeline.experience.log import actions
from pipeline.experience.log.extent import ordered
from pipeline.experience.log.imported import Imported
from pipeline.experience.log.parsing import Parsed
from pipeline.experience.transitions import row_dtype

ROUNDING = 0.0051
"""How far a probability that was logged with two decimals can lie from the stated one."""
DENSITY_ROUNDING = 0.05
"""A further share of a density, as it moves with a rounded action."""
WIDEN = "; to allow more, write `environment: {name: unknown, ...}` with the ranges"


class Fit(NamedTuple):
    environment: Environment
    actions: Sequence[int | float | str] | None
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
    _check_kind(log.parsed, fit)
    states = _state_numbers(log, fit)
    for rows, some in log.chunks(index):
        chunk = _Chunk(log, rows.view(row_dtype(environment)), some)
        if not environment.continuous_actions:  # a whole number takes the place of the one float
            chunk.rows["action"] = _action_numbers(chunk, rows["action"][:, 0], fit)
        for name in VECTORS:
            for dimension, numbers in states.items():
                codes = rows[name][:, dimension]
                codes[:] = numbers[np.nan_to_num(codes, nan=-1).astype(np.int64)]
            if space.discrete and not fit.any_state:
                _check_states(chunk, name, environment)
        if fit.policy:
            _apply(fit.policy, environment, chunk)
        yield chunk.rows


def _check_kind(parsed: Parsed, fit: Fit) -> None:
    environment, faults = fit.environment, parsed.not_discrete
    if environment.continuous_actions:
        actions.require_numbers(parsed)
        if parsed.action_width != environment.actions:
            raise UserError(
                f"{parsed.where(0)}: action has {parsed.action_width} dimensions, but those of "
                f"{environment.title} have {environment.actions}"
            )
        return
    advice = f"; those of {environment.title} are discrete"
    advice = advice if environment.simulated else f". {actions.SAY_CONTINUOUS}"
    actions.require_one(parsed, advice)
    for field, fault in faults.items():
        if field != "action" or not fit.actions:
            raise UserError(fault + advice)


class _Chunk(NamedTuple):
    log: Imported
    rows: np.ndarray
    at: np.ndarray

    def require(self, name: str, values: np.ndarray, sound: np.ndarray, right: str) -> None:
        if not sound.all():
            row, *dimension = np.argwhere(~sound)[0]
            value = values[row, *dimension]
            shown = (
                repr(value)
                if isinstance(value, str)
                else listed([f"{v:.15g}" for v in np.ravel(value)])
            )
            raise UserError(
                f"{self.log.timeline.where(self.at[row])}: {'_'.join([name, *map(str, dimension)])} "
                f"is {shown}; it must be {right}"
            )


def _action_numbers(chunk: _Chunk, logged: np.ndarray, fit: Fit) -> np.ndarray:
    (words,) = chunk.log.parsed.words("action")
    count, widen = fit.environment.actions, "" if fit.environment.simulated else WIDEN
    if not (words or fit.actions):
        right = f"a whole number from 0 to {count - 1}{widen or _RENAME}"
        chunk.require("action", logged, (logged >= 0) & (logged < count), right)
        return logged.astype(np.int64)
    distinct, codes = np.unique(logged, return_inverse=True)
    labels = np.array(actions.labels(chunk.log.parsed, distinct), object)
    known = {str(actions.plain(label)): number for number, label in enumerate(fit.actions or ())}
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
    possible = (stated > 0) & (stated < np.inf if environment.continuous_actions else stated <= 1)
    chunk.require("action", rows["action"], possible, "one that the stated policy can take")
    if chunk.log.parsed.has_probability:
        slack = ROUNDING + DENSITY_ROUNDING * stated * environment.continuous_actions
        agree = np.abs(rows[PROBABILITY] - stated) <= slack
        right = f"{stated[agree.argmin()]:g}, as `policy` states; remove `policy` to use the log's"
        chunk.require(PROBABILITY, rows[PROBABILITY], agree, right)
    else:
        rows[PROBABILITY] = stated
