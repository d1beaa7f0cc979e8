"""The rows that experience consists of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.walk import Result, Walk
from pipeline.kernels.compiled import Struct, compiled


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


class Transitions(Struct):
    """A structured array of transitions as columns, for compiled code. Nothing is copied."""

    def __init__(self, rows: np.ndarray) -> None:
        rows = np.asarray(rows)
        self.observation, self.next_observation = rows["observation"], rows["next_observation"]
        self.action, self.reward = rows["action"], rows["reward"]
        self.behaviour_probability = rows["behaviour_probability"]
        self.terminated, self.truncated = rows["terminated"], rows["truncated"]

    def put(self, t: int, walk: Walk, action: Any, probability: float, outcome: Result) -> None:
        for d in range(len(walk.observation)):
            self.observation[t, d] = walk.observation[d]
            self.next_observation[t, d] = walk.next_observation[d]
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
