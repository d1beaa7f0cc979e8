"""Gymnasium's spaces as flat vectors and as single integers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.spaces import Space


def flat_space(space: Any) -> Space:
    """A Box, Discrete, MultiDiscrete, MultiBinary or Tuple space, flattened in C order."""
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
        case spaces.Tuple():
            parts = [flat_space(part) for part in space]
            low, high = (
                sum((part.low for part in parts), ()),
                sum((part.high for part in parts), ()),
            )
            discrete = all(part.discrete for part in parts)
        case _:
            raise UserError(f"{space} is not a Box, Discrete, MultiDiscrete or Tuple space")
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


def flattener(space: Any) -> Callable[[Any], Any]:
    """A function from the space's elements to what can be assigned to a flat array."""
    if space.shape is None:
        parts = [flattener(part) for part in space]
        if all(part.shape == () for part in space):
            return tuple
        return lambda value: np.hstack(
            [flat(item) for flat, item in zip(parts, value, strict=True)]
        )
    return np.ravel if len(space.shape) > 1 else lambda value: value


def _discrete(space: Any) -> Space:
    flat = flat_space(space)
    if not flat.discrete:
        raise UserError(f"{space} is continuous; only a discrete space maps to integers")
    return flat


def encode(space: Any, value: Any) -> int:
    """An element of a discrete space as one integer, last dimension fastest."""
    flat, digits, index = _discrete(space), np.ravel(flattener(space)(value)).tolist(), 0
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
        sizes = [flat_space(part).states for part in space]
        parts = [index // math.prod(sizes[n + 1 :]) % size for n, size in enumerate(sizes)]
        return tuple(map(decode, space, parts))
    digits = [index // math.prod(flat.sizes[n + 1 :]) % size for n, size in enumerate(flat.sizes)]
    value = np.add(digits, flat.low).astype(space.dtype).reshape(space.shape)
    return value if space.shape else int(value)
