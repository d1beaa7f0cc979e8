"""Deep copies as the saved states of a Gymnasium environment that cannot save its own."""

import contextlib
import copy
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.environments.adapter import probes
from pipeline.environments.adapter.copies import Memo, deep_copy
from pipeline.environments.adapter.making import layers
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
    return sum(_bytes(memo[key]) for key in memo.keys() - shared)


def _bytes(value: Any) -> int:
    """Python cannot see into an object of an engine such as MuJoCo, but its pickle shows what it holds."""
    opaque = not (
        hasattr(value, "__dict__") or type(value).__module__ in ("builtins", "collections", "numpy")
    )
    pickles = probes.pickled({"value": value}) if opaque else {}
    return max([sys.getsizeof(value), *map(len, pickles.values())])


def _shared(inner: Any) -> Memo:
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


def _copied(inner: Any, name: str, memo: Memo) -> Any:
    try:
        return deep_copy(inner, memo)
    except Exception as error:
        raise UserError(
            f"the swarm must save states, and {name} cannot be deep-copied ({error}). {ADVICE}"
        ) from None


def check(make: Callable[[], Any], name: str) -> None:
    """Refuse an environment whose copies do not go on as the original would have."""
    with contextlib.closing(make()) as inner:
        copied(inner, name)
    expected = _record(make)
    if _record(make, lambda inner: copied(inner, name)) == expected:
        return
    if _record(make) != expected:
        raise UserError(
            f"the swarm plans episodes that must replay, and {name} plays differently from the "
            "same seed. Draw from `self.np_random`, and keep no state outside the instance"
        )
    raise UserError(
        f"the swarm must save states, and a deep copy of {name} does not go on as the original "
        f"does. Its state may lie in a class, a global or a physics engine such as Box2D. {ADVICE}"
    )


def survives_pickling(make: Callable[[], Any]) -> bool:
    """Whether its copies can be sent to another process."""
    import cloudpickle

    return _record(make, lambda inner: pickle.loads(cloudpickle.dumps(inner))) == _record(make)


def _record(make: Callable[[], Any], copier: Callable[[Any], Any] | None = None) -> str:
    with contextlib.closing(make()) as inner:
        return repr(probes.record(_Branching(inner, copier) if copier else inner, probes.SHORT))


class _Branching:
    """Takes each step in two copies, as two walkers would, and goes on with the second."""

    def __init__(self, inner: Any, copier: Callable[[Any], Any]) -> None:
        self.inner, self.copier, self.action_space = inner, copier, inner.action_space

    def reset(self, **given: Any) -> Any:
        return self.inner.reset(**given)

    def step(self, action: Any) -> Any:
        self.copier(self.inner).step(copy.deepcopy(action))
        self.inner = self.copier(self.inner)
        return self.inner.step(action)
