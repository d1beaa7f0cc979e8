"""The environment behind logs, when there is no simulator of it."""

import math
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
    """

    name = "unknown"
    simulated = False
    explicit_state = False

    actions: Count
    low: list[float]
    high: list[float]
    discrete: bool = False
    shape: list[Count] | None = None
    names: list[str] | None = None
    action_labels: list[int | str] | None = None
    state_labels: list[list[str] | None] | None = None

    def setup(self) -> None:
        low, high = self.low, self.high
        limits.check("actions", self.actions)
        if not low or len(low) != len(high) or np.greater(low, high).any():
            raise UserError(
                f"low is {low} and high is {high}; give both one number for each dimension of "
                "an observation, with no low above its high"
            )
        if self.discrete and not all(bound == int(bound) for bound in low + high):
            raise UserError(f"low is {low} and high is {high}; discrete ones are whole numbers")
        if self.shape and math.prod(self.shape) != len(low):
            raise UserError(f"shape is {self.shape}; it must hold the {len(low)} values of low")
        for key, given, count in (
            ("names", self.names, len(low)),
            ("state_labels", self.state_labels, len(low)),
            ("action_labels", self.action_labels and set(self.action_labels), self.actions),
        ):
            if given and len(given) != count:
                raise UserError(f"{key} has {len(given)} different entries; it must have {count}")
        names, shape = tuple(self.names or ()), tuple(self.shape or ())
        self.space = Space(tuple(low), tuple(high), self.discrete, names, shape)

    def numbered(self, observation: Any) -> Any:
        """An observation as the log writes it, with numbers in the place of its words."""
        if hasattr(observation, "keys") and self.names:
            observation = [observation[name] for name in self.names]
        if not self.state_labels:
            return observation
        parts = np.array(observation, object).ravel().tolist()
        for dimension, labels in enumerate(self.state_labels[: len(parts)]):
            if labels and isinstance(word := parts[dimension], str):
                if word not in labels:
                    raise UserError(f"the log has no state {word!r}. {choices(word, labels)}")
                parts[dimension] = labels.index(word)
        return np.array(parts, np.float64)

    def gymnasium_action(self, action: int) -> Any:
        return self.action_labels[action] if self.action_labels else action

    def start(self, rng: np.random.Generator) -> State:
        """There is no state."""
        return ()
