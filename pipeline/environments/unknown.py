"""The environment behind logs, when there is no simulator of it."""

import functools
import math
import operator
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.component import Count
from pipeline.core import limits
from pipeline.environments.base import Environment, State
from pipeline.errors import UserError, choices
from pipeline.spaces import Space


class Unknown(Environment):
    """Only the ranges of a log's observations and actions. Left out, they come from the files.

    `action_labels` are the log's own names for the actions. For each dimension of an observation,
    `names` has its name, and `state_labels` the words that its numbers stand for, or null.
    Where an observation is a dict, `key_paths` has the keys that lead to each part, in order.
    Continuous actions have `action_low` and `action_high` in the place of `actions`, and may have
    `action_names` for their dimensions.
    """

    name = "unknown"
    simulated = False
    explicit_state = False

    actions: Count | None = None  # type: ignore[assignment]
    low: list[float]
    high: list[float]
    discrete: bool = False
    shape: list[Count] | None = None
    names: list[str] | None = None
    key_paths: list[list[str | int]] | None = None
    action_labels: list[int | float | str] | None = None
    state_labels: list[list[str] | None] | None = None
    action_low: list[float] | None = None
    action_high: list[float] | None = None
    action_names: list[str] | None = None

    def setup(self) -> None:
        low, high = self.low, self.high
        _check_bounds("", low, high, "an observation")
        if self.action_low or self.action_high:
            least, most = self.action_low or [], self.action_high or []
            _check_bounds("action_", least, most, "an action")
            if self.action_labels or self.actions not in (None, len(least)):
                raise UserError("with action_low and action_high, leave out actions and its labels")
            self.action_box = Space(tuple(least), tuple(most), names=tuple(self.action_names or ()))
        elif not self.actions:
            raise UserError("give `actions`, or for continuous ones `action_low` and `action_high`")
        limits.check("actions", self.actions or 0)
        if self.discrete and not all(bound == int(bound) for bound in low + high):
            raise UserError(f"low is {low} and high is {high}; discrete ones are whole numbers")
        if self.shape and math.prod(self.shape) != len(low):
            raise UserError(f"shape is {self.shape}; it must hold the {len(low)} values of low")
        for key, given, count in (
            ("names", self.names, len(low)),
            ("state_labels", self.state_labels, len(low)),
            ("action_labels", self.action_labels and set(self.action_labels), self.actions),
            ("action_names", self.action_names, len(self.action_low or ())),
        ):
            if given and len(given) != count:
                raise UserError(f"{key} has {len(given)} different entries; it must have {count}")
        names, shape = tuple(self.names or ()), tuple(self.shape or ())
        self.space = Space(tuple(low), tuple(high), self.discrete, names, shape)

    def numbered(self, observation: Any) -> Any:
        """An observation as the log writes it, with numbers in the place of its words."""
        keyed = hasattr(observation, "keys")
        paths: Sequence[Sequence[Any]] = self.key_paths or [[name] for name in self.names or ()]
        if keyed and self.names and all(name in observation for name in self.names):
            observation = [observation[name] for name in self.names]
        elif paths and (keyed or (isinstance(observation, tuple) and isinstance(paths[0][0], int))):
            observation = _flattened(observation, paths)
        if not self.state_labels:
            return observation
        parts = np.array(observation, object).ravel().tolist()
        for dimension, labels in enumerate(self.state_labels[: len(parts)]):
            if labels and isinstance(word := parts[dimension], str):
                if word not in labels:
                    raise UserError(f"the log has no state {word!r}. {choices(word, labels)}")
                parts[dimension] = labels.index(word)
        return np.array(parts, np.float64)

    def gymnasium_action(self, action: Any) -> Any:
        return (
            self.action_labels[action] if self.action_labels else super().gymnasium_action(action)
        )

    def start(self, rng: np.random.Generator) -> State:
        """There is no state."""
        return ()


def _flattened(observation: Any, paths: Sequence[Sequence[Any]]) -> list[Any]:
    try:
        parts = [functools.reduce(operator.getitem, path, observation) for path in paths]
    except (LookupError, TypeError):
        wanted = ", ".join(".".join(map(str, path)) for path in paths)
        raise UserError(f"{reprlib.repr(observation)} lacks one of the log's {wanted}") from None
    return [value for part in parts for value in np.ravel(part).tolist()]


class Absent(Environment):
    """Stands where an experiment has only curves from elsewhere, and so no environment at all."""

    simulated = explicit_state = False
    title, space, actions, horizon = "these curves", Space((0.0,), (0.0,)), 1, 2**62


def _check_bounds(prefix: str, low: list[float], high: list[float], what: str) -> None:
    if not low or len(low) != len(high) or np.greater(low, high).any():
        raise UserError(
            f"{prefix}low is {low} and {prefix}high is {high}; give both one number for each "
            f"dimension of {what}, with no low above its high"
        )
