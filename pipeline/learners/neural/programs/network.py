"""A net on an environment's observations, with its parameters as one vector."""

import functools
import json
import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from pipeline.core import construction, limits, tracebacks
from pipeline.learners.neural.nets.base import Net
from pipeline.learners.neural.programs import fixed_numerics
from pipeline.learners.neural.programs.heads import Head
from pipeline.learners.neural.programs.inputs import encode
from pipeline.spaces import Space

BATCH_VALUES = 2**20
"""The most numbers of input that go through a net at once."""


class Network:
    """Applies a net to a flat vector of weights: its Equinox module's arrays, joined in order.

    The last layer goes through the `head`, whose own weights, if any, come last and start at 0.
    """

    @fixed_numerics()
    def __init__(self, net: Net, space: Space, head: Head) -> None:
        self.net, self.space, self.head, self.outputs = net, space, head, head.size
        self._last_layer = outputs = head.size - head.own_weights
        seen = jax.ShapeDtypeStruct((space.dimensions,), jnp.float32)
        given = jax.eval_shape(functools.partial(encode, space), seen)
        self.shape: tuple[int, ...] = given.shape
        self.batch = max(BATCH_VALUES // math.prod(self.shape), 1)

        module = eqx.filter_eval_shape(self._build, np.zeros(2, np.uint32))
        arrays, self._rest = eqx.partition(module, lambda x: isinstance(x, jax.ShapeDtypeStruct))
        self._leaves, self._tree = jax.tree.flatten(arrays)
        self.size = sum(leaf.size for leaf in self._leaves) + head.own_weights
        self.work = self.size * (4 if len(self.shape) == 3 else 1)
        """Roughly the products for one input. A convolution uses each of its weights many times."""
        limits.check("bytes of weights for one setting and run", 4 * self.size)
        if not self._leaves or not all(jnp.issubdtype(a.dtype, jnp.floating) for a in self._leaves):
            raise tracebacks.mistake_in(
                type(net), "`build` should return an Equinox module whose arrays are all floats"
            )
        try:
            result = eqx.filter_eval_shape(lambda module, x: module(x), module, given)
        except Exception as error:
            message = f"it fails on an input of shape {self.shape}: {error}"
            raise tracebacks.blame(error) or tracebacks.mistake_in(type(net), message) from None
        if (found := getattr(result, "shape", None)) != (outputs,):
            raise tracebacks.mistake_in(
                type(net), f"its output has shape {found}, not ({outputs},)"
            )
        self._initial, self._apply = jax.jit(self._fresh), jax.jit(self.apply)

    def _build(self, seed: Any) -> Any:
        key = jax.random.wrap_key_data(seed, impl="threefry2x32")
        return self.net.build(self.shape, self._last_layer, key)

    def _fresh(self, seed: Any) -> Any:
        arrays = jax.tree.leaves(eqx.filter(self._build(seed), eqx.is_array))
        arrays.append(jnp.zeros(self.head.own_weights))
        return jnp.concatenate([array.ravel() for array in arrays]).astype(jnp.float32)

    @fixed_numerics()
    def initial(self, rng: np.random.Generator) -> np.ndarray:
        return np.asarray(self._initial(rng.integers(2**32, size=2, dtype=np.uint32)))

    def module(self, weights: Any) -> Any:
        *pieces, _ = jnp.split(weights, np.cumsum([leaf.size for leaf in self._leaves]))
        arrays = [a.reshape(leaf.shape) for a, leaf in zip(pieces, self._leaves, strict=True)]
        return eqx.combine(jax.tree.unflatten(self._tree, arrays), self._rest)

    def apply(self, weights: Any, observations: Any) -> Any:
        """The outputs (observations, outputs). For use inside a jitted function."""
        module = self.module(weights)
        last_layer = jax.vmap(lambda one: module(encode(self.space, one)))(observations)
        return self.head.outputs(last_layer, weights[self.size - self.head.own_weights :])

    @fixed_numerics()
    def __call__(self, weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """`apply` for NumPy arrays, in batches."""
        weights, out = np.asarray(weights, np.float32), np.empty((len(observations), self.outputs))
        for first in range(0, len(observations), self.batch):
            part = observations[first : first + self.batch]
            padded = np.zeros((padded_length(len(part)), part.shape[1]), np.float32)
            padded[: len(part)] = part
            out[first : first + len(part)] = np.asarray(self._apply(weights, padded))[: len(part)]
        return out


def padded_length(rows: int) -> int:
    """The next power of two, so that few shapes are ever compiled."""
    return 1 << (rows - 1).bit_length()


def network(net: Net, space: Space, head: Head) -> Network:
    """The same object for the same arguments, so that its compiled programs are found again."""
    kind: Any = type(net)
    return _network(kind, json.dumps(vars(net)), space, head, construction.version(kind))


@functools.lru_cache(maxsize=64)
def _network(kind: Any, parameters: str, space: Space, head: Head, version: Any) -> Network:
    return Network(kind(**json.loads(parameters)), space, head)
