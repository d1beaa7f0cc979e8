"""Gymnasium's spaces as flat vectors and as single integers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.spaces import Space


def flat_space(space: Any) -> Space:
    """A Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict space, flattened in C order.

    A Dict's parts come in the order of its keys.
    """
    from gymnasium import spaces

    low: Any
    high: Any
    match space:
        case spaces.Box():
            low, high, discrete = (
                space.low,
                space.high,
                space.dtype != bool and space.dtype.kind in "iu",
            )
        case spaces.Discrete():
            low, high, discrete = space.start, space.start + space.n - 1, True
        case spaces.MultiDiscrete():
            low, high, discrete = space.start, space.start + space.nvec - 1, True
        case spaces.MultiBinary():
            low, high, discrete = np.zeros(space.shape), np.ones(space.shape), True
        case spaces.Dict() if len(space) == 1:
            return flat_space(*space.values())
        case spaces.Tuple() | spaces.Dict():
            parts = [flat_space(space[key]) for key in _keys(space)]
            low, high = (
                sum((part.low for part in parts), ()),
                sum((part.high for part in parts), ()),
            )
            discrete = all(part.discrete for part in parts)
        case _:
            raise UserError(
                f"{space} is not a Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict space"
            )
    low, high = (tuple(np.ravel(bound).astype(float).tolist()) for bound in (low, high))
    return Space(low, high, discrete, shape=space.shape or ())


def gymnasium_space(space: Space, exact: bool = False) -> Any:
    """The reverse of `flat_space`. `exact` keeps 64 bits, where Gymnasium's habit is float32."""
    from gymnasium import spaces

    if space.discrete and space.dimensions == 1 and (exact or len(space.shape) < 2):
        return spaces.Discrete(space.states, start=int(space.low[0]))
    if space.discrete and len(space.shape) < 2 and not exact:
        return spaces.MultiDiscrete(list(space.sizes), start=list(map(int, space.low)))
    dtype: Any = (np.int64 if space.discrete else np.float64) if exact else np.float32
    bounds = np.array([space.low, space.high], float if exact else dtype)
    low, high = bounds.reshape(2, *space.shape or [-1])
    return spaces.Box(low, high, dtype=dtype)


def action_box(space: Any) -> Space | None:
    """The bounds of a Gymnasium space of continuous actions, or None for discrete ones."""
    if (flat := flat_space(space)).discrete:
        return None
    if space.shape is None and not all(action_box(space[key]) for key in _keys(space)):
        raise UserError(f"{space} mixes discrete and continuous actions; they must be of one kind")
    return flat


def gymnasium_actions(environment: Any, exact: bool = False) -> Any:
    """An environment's actions as a Gymnasium space. `exact` is as for `gymnasium_space`."""
    from gymnasium import spaces

    if environment.continuous_actions:
        return gymnasium_space(environment.action_box, exact)
    parts = environment.action_parts
    return spaces.MultiDiscrete(list(parts)) if parts else spaces.Discrete(environment.actions)


def spaces_of(environment: Any) -> tuple[Any, Any]:
    """The observation space and the action space of an environment's Gymnasium form."""
    if hasattr(environment, "inner"):
        return without_text(environment.inner.observation_space), environment.inner.action_space
    return gymnasium_space(environment.space), gymnasium_actions(environment)


def _keys(space: Any) -> list[Any]:
    """What indexes the parts of a Tuple or a Dict."""
    return list(space.keys() if isinstance(space, Mapping) else range(len(space)))


def text_keys(space: Any) -> list[str]:
    """The parts of a Dict that hold text, such as MiniGrid's mission."""
    parts = space.items() if isinstance(space, Mapping) else ()
    return [key for key, part in parts if part.dtype is not None and part.dtype.kind == "U"]


def without_text(space: Any) -> Any:
    from gymnasium import spaces

    if (texts := text_keys(space)) and len(texts) < len(space):
        return spaces.Dict([(key, part) for key, part in space.items() if key not in texts])
    return space


def leaves(value: Any, space: Any = None) -> list[Any]:
    """The arrays and numbers within tuples and dicts, in order.

    Without a space, a dict's keys are sorted, as Gymnasium sorts those of a Dict.
    """
    if not isinstance(value, tuple | Mapping) or getattr(space, "shape", None) is not None:
        return [value]
    if space is not None:
        return [leaf for key in _keys(space) for leaf in leaves(value[key], space[key])]
    return [leaf for key in sorted(_keys(value)) for leaf in leaves(value[key])]


def flattener(space: Any) -> Callable[[Any], Any]:
    """A function from the space's elements to what can be assigned to a flat array."""
    if space.shape is None:
        parts = {key: flattener(space[key]) for key in _keys(space)}
        if not isinstance(space, Mapping) and all(part.shape == () for part in space):
            return tuple
        return lambda value: np.hstack([flat(value[key]) for key, flat in parts.items()])
    return np.ravel if len(space.shape) > 1 else lambda value: value


def unflattener(space: Any) -> Callable[[np.ndarray], Any]:
    """The inverse of `flattener`. Each element that it gives is a new object."""
    if space.shape is None:
        parts = {key: unflattener(space[key]) for key in _keys(space)}
        ends = np.cumsum([flat_space(space[key]).dimensions for key in parts])

        def whole(flat: np.ndarray) -> Any:
            values = {
                key: parts[key](one)
                for key, one in zip(parts, np.split(flat, ends[:-1]), strict=True)
            }
            return values if isinstance(space, Mapping) else tuple(values.values())

        return whole
    if space.shape == () and space.dtype.kind in "iu":
        return lambda flat: int(flat[0])
    return lambda flat: flat.astype(space.dtype).reshape(space.shape)


def _discrete(space: Any) -> Space:
    flat = flat_space(space)
    if not flat.discrete:
        raise UserError(f"{space} is continuous; only a discrete space maps to integers")
    return flat


def encode(space: Any, value: Any) -> int:
    """An element of a discrete space as one integer, last dimension fastest."""
    return number(space, np.ravel(flattener(space)(value)).tolist(), value)


def number(space: Any, digits: Sequence[float], value: Any = None) -> int:
    """`encode`, for an element that is flat already. `value` is what a message calls it."""
    flat, index = _discrete(space), 0
    if len(digits) != flat.dimensions or np.any(
        np.clip(np.floor(digits), flat.low, flat.high) != digits
    ):
        raise UserError(f"{value!r} is not in {space}")
    for digit, low, size in zip(digits, flat.low, flat.sizes, strict=True):
        index = index * size + int(digit - low)
    return index


def decode(space: Any, index: int) -> Any:
    """The inverse of `encode`."""
    flat = _discrete(space)
    if not 0 <= index < flat.states:
        raise UserError(f"{index} is not in 0..{flat.states - 1}, the elements of {space}")
    if space.shape is None:
        keys = _keys(space)
        sizes = [flat_space(space[key]).states for key in keys]
        parts = [index // math.prod(sizes[n + 1 :]) % size for n, size in enumerate(sizes)]
        values = {key: decode(space[key], part) for key, part in zip(keys, parts, strict=True)}
        return values if isinstance(space, Mapping) else tuple(values.values())
    digits = [index // math.prod(flat.sizes[n + 1 :]) % size for n, size in enumerate(flat.sizes)]
    value = np.add(digits, flat.low).astype(space.dtype).reshape(space.shape)
    return value if space.shape else int(value)
