"""Deep copies as the saved states of a Gymnasium environment that cannot save its own."""

import contextlib
import copy
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.environments.outside import probes
from pipeline.environments.outside.making import layers
from pipeline.errors import UserError

SPECS = ("spec", "_cached_spec", "_saved_kwargs")
"""Where Gymnasium keeps how an environment was made."""
ADVICE = "Give it clone_state() and restore_state(state)"


def copied(inner: Any, name: str) -> Any:
    """A deep copy, which shares with `inner` its specs and its read-only arrays."""
    return _copied(inner, name, _shared(inner))


def size(inner: Any, name: str) -> int:
    """Roughly the bytes of one copy."""
    memo = _shared(inner)
    shared = set(memo)
    _copied(inner, name, memo)
    return sum(sys.getsizeof(memo[key]) for key in memo.keys() - shared)


def _shared(inner: Any) -> dict[int, Any]:
    return {
        id(value): value
        for layer in layers(inner)
        for name, value in vars(layer).items()
        if name in SPECS or (isinstance(value, np.ndarray) and _is_constant(value))
    }


def _is_constant(array: Any) -> bool:
    """A read-only view still changes with what it shows."""
    return not isinstance(array, np.ndarray) or (
        not array.flags.writeable and _is_constant(array.base)
    )


def _copied(inner: Any, name: str, memo: dict[int, Any]) -> Any:
    try:
        return copy.deepcopy(inner, memo)
    except Exception as error:
        raise UserError(
            f"the swarm must save states, and {name} cannot be deep-copied ({error}). {ADVICE}"
        ) from None


def check(make: Callable[[], Any], name: str) -> None:
    """Refuse an environment whose copies do not go on as the original would have."""

    def record(wrapped: Callable[[Any], Any] = lambda inner: inner) -> str:
        with contextlib.closing(make()) as inner:
            copied(inner, name)
            return repr(probes.record(wrapped(inner), probes.SHORT))

    expected = record()
    if record(lambda inner: _Branching(inner, name)) == expected:
        return
    if record() != expected:
        raise UserError(
            f"the swarm plans episodes that must replay, and {name} plays differently from the "
            "same seed. Draw from `self.np_random`, and keep no state outside the instance"
        )
    raise UserError(
        f"the swarm must save states, and a deep copy of {name} does not go on as the original "
        "does. Its state may lie in a class, a global or a lambda, or its copies may start anew, "
        f"as with EzPickle (Box2D, MuJoCo). {ADVICE}"
    )


class _Branching:
    """Takes each step in two copies, as two walkers would, and goes on with the second."""

    def __init__(self, inner: Any, name: str) -> None:
        self.inner, self.name, self.action_space = inner, name, inner.action_space

    def reset(self, **given: Any) -> Any:
        return self.inner.reset(**given)

    def step(self, action: Any) -> Any:
        copied(self.inner, self.name).step(copy.deepcopy(action))
        self.inner = copied(self.inner, self.name)
        return self.inner.step(action)
