"""Fits a log's rows to an environment: numbers its labels, and refuses what lies outside."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.formats.columns import PROBABILITY, VECTORS, listed
from pipeline.experience.log import extent
from pipeline.experience.log.logged_run import LoggedRun
from pipeline.experience.log.parsing import ROUNDING, Parsed
from pipeline.experience.transitions import row_dtype
from pipeline.policies.distributions import LocationScale

DENSITY_ROUNDING = 0.05
"""A further share of a density, as it moves with a rounded action."""
FEWEST_COMPARED = 200
FURTHEST_SHARE, FURTHEST_ERRORS = 0.03, 6
"""An action's share of the rows refutes a stated policy if it is off by more than both of these."""
WIDEN = "; to allow more, write `environment: {name: unknown, ...}` with the ranges"


class Fit(NamedTuple):
    environment: Environment
    actions: Sequence[int | float | str] | None
    """What the log calls each of the environment's actions, if not by its number."""
    policy: Behaviour | None
    """Gives the probabilities that the log lacks, which else are NaN."""
    any_state: bool
    """Whether discrete states may lie outside the environment's."""


def transitions(log: LoggedRun, index: np.ndarray, fit: Fit) -> Iterator[np.ndarray]:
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
        extent.require_numbers(parsed)
        if parsed.action_width != environment.actions:
            raise UserError(
                f"{parsed.where(0)}: action has {parsed.action_width} dimensions, but those of "
                f"{environment.title} have {environment.actions}"
            )
        return
    advice = f"; those of {environment.title} are discrete"
    advice = advice if environment.simulated else f". {extent.SAY_CONTINUOUS}"
    extent.require_one(parsed, advice)
    for field, fault in faults.items():
        if field != "action" or not fit.actions:
            raise UserError(fault + advice)


class _Chunk(NamedTuple):
    log: LoggedRun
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
    labels = np.array(extent.action_labels(chunk.log.parsed, distinct), object)
    known = {
        str(extent.plain_label(label)): number for number, label in enumerate(fit.actions or ())
    }
    numbers = np.array([known.get(str(label), -1) for label in labels])[codes]
    if numbers.min() < 0:
        right = (
            f"one of {listed(list(known))}" if known else f"a whole number from 0 to {count - 1}"
        )
        chunk.require("action", labels[codes], numbers >= 0, right + _RENAME)
    return numbers


_RENAME = "; `actions: [...]` beside `files` lists the log's own names for all actions, in order"


def _state_numbers(log: LoggedRun, fit: Fit) -> dict[int, np.ndarray]:
    """For each dimension that holds words, their numbers in the environment, and a last NaN."""
    labels = getattr(fit.environment, "state_labels", None) or [None] * sum(log.parsed.widths)
    found = {}
    for dimension, words in enumerate(log.parsed.words("observation")):
        known = labels[dimension] or []
        new = sorted(set(words or ()) - set(known))
        if new:
            extent.ordered({*known, *new})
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


def check_frequencies(
    policy: Behaviour, environment: Environment, rows: np.ndarray, place: str
) -> None:
    """Refuses a stated policy that would hardly have taken these actions as often as they were.

    Continuous actions are counted in the lowest, middle and highest third of the policy's draws.
    """
    rows = rows[: max(2**22 // environment.actions, FEWEST_COMPARED)]
    table = policy.table(rows["observation"], environment)
    distribution = policy.distribution_for(environment)
    if isinstance(distribution, LocationScale):
        thirds = np.minimum(3 * distribution.below(table, rows["action"]), 2).astype(int)
        shares = (thirds[..., None] == np.arange(3)).mean(axis=0).ravel()
        expected = np.full(len(shares), 1 / 3)
    else:
        shares = np.bincount(rows["action"], minlength=environment.actions) / len(rows)
        expected = table.mean(axis=0)
    errors = np.sqrt(expected * (1 - expected) / len(rows))
    excess = abs(shares - expected) - np.maximum(FURTHEST_SHARE, FURTHEST_ERRORS * errors)
    if len(rows) < FEWEST_COMPARED or excess[worst := int(excess.argmax())] <= 0:
        return
    if isinstance(distribution, LocationScale):
        third = ("lowest", "middle", "highest")[worst % 3]
        what = f"action_{worst // 3} lies in the {third} third of the policy's draws"
        otherwise = "log the density of each action"
    else:
        what = f"action number {worst} is taken"
        otherwise = "log each action's probability, or write `estimate_policy: true` instead"
    raise UserError(
        f"{place}: {what} in {shares[worst]:.0%} of {len(rows):,} rows, and by `policy` that would be "
        f"{expected[worst]:.0%}. State the behaviour that made the log, or {otherwise}"
    )


def not_as_drawn(log: LoggedRun) -> list[str]:
    """A warning if continuous actions cannot be the draws that their densities belong to."""
    actions = log.timeline.sample()["action"]
    for column in actions.T:
        values, counts = np.unique(column, return_counts=True)
        for end, neighbour in ((0, 1), (-1, -2)):
            beside = counts[neighbour] if len(values) > extent.FEW_LEVELS else 0
            if counts[end] > max(3 * beside + 10, len(column) / 100):
                return [
                    f"{counts[end] / len(column):.0%} of the actions are exactly {values[end]:g}, "
                    f"as if they were clipped or rounded. {PROBABILITY} is then not their density, "
                    "and ace and weighted_is are biased; log each action as it was drawn"
                ]
    return []
