"""The rows that experience consists of."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.stepping import Result, Stepper
from pipeline.kernels.compiled import Struct, compiled

UNSCALED_REWARD, STATISTICS = "unscaled_reward", "running_statistics"
"""Fields that rows have only where wrappers keep running statistics."""


def row_dtype(environment: Environment) -> np.dtype:
    return transition_dtype(environment.space.dimensions, environment.action_dtype)


def transition_dtype(dimensions: int, action: Any = "<i8") -> np.dtype:
    fields: list[tuple[Any, ...]] = [
        ("observation", "<f8", (dimensions,)),
        ("action", action),
        ("behaviour_probability", "<f8"),
        ("reward", "<f8"),
        ("next_observation", "<f8", (dimensions,)),
        ("terminated", "?"),
        ("truncated", "?"),
    ]
    return np.dtype(fields, align=True)


def joined(chunks: Iterable[np.ndarray]) -> np.ndarray:
    """Read-only. Joining them as bytes is several times faster than NumPy's field by field."""
    held = list(chunks)
    rows = np.concatenate([chunk.view(f"V{chunk.itemsize}") for chunk in held]).view(held[0].dtype)
    rows.flags.writeable = False
    return rows


def with_fields(rows: np.ndarray, columns: dict[str, np.ndarray]) -> np.ndarray:
    """A copy of the rows with these columns after their own."""
    own = [(name, rows.dtype[name]) for name in rows.dtype.names or ()]
    more = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    wider = np.zeros(len(rows), np.dtype([*own, *more], align=True))
    wider[[name for name, _ in own]] = rows
    for name, column in columns.items():
        wider[name] = column
    return wider


class Journal:
    """What an environment's running statistics add to its rows. For most, that is nothing."""

    def __init__(self, environment: Environment) -> None:
        self.running, self.steps = environment.running_statistics, list[Any]()

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        """Note each step that the environment takes meanwhile."""
        if not self.running:
            yield
            return
        self.running.journal = self.steps
        try:
            yield
        finally:
            self.running.journal = None

    def added_to(self, rows: np.ndarray) -> np.ndarray:
        """The rows of the noted steps, with each one's unscaled reward and the statistics after it."""
        if not self.steps:
            return rows
        rewards, statistics = map(np.array, zip(*self.steps, strict=True))
        self.steps.clear()
        columns = {UNSCALED_REWARD: rewards} if self.running.scales_rewards else {}
        return with_fields(rows, columns | ({STATISTICS: statistics} if self.running.size else {}))


class Transitions(Struct):
    """A structured array of transitions as columns, for compiled code. Nothing is copied."""

    def __init__(self, rows: np.ndarray) -> None:
        rows = np.asarray(rows)
        self.observation, self.next_observation = rows["observation"], rows["next_observation"]
        self.action, self.reward = rows["action"], rows["reward"]
        self.behaviour_probability = rows["behaviour_probability"]
        self.terminated, self.truncated = rows["terminated"], rows["truncated"]

    def put(
        self, t: int, stepper: Stepper, action: Any, probability: float, outcome: Result
    ) -> None:
        for d in range(len(stepper.observation)):
            self.observation[t, d] = stepper.observation[d]
            self.next_observation[t, d] = stepper.next_observation[d]
        put_action(self.action, t, action)
        self.behaviour_probability[t] = probability
        self.reward[t], self.terminated[t], self.truncated[t] = outcome


@compiled
def put_action(actions: np.ndarray, t: int, action: Any) -> None:
    """actions[t] = action, for either kind of action."""
    if actions.ndim == 1:  # only the branch that fits is compiled
        actions[t] = action
    else:
        for d in range(actions.shape[1]):
            actions[t, d] = action[d]
