"""Equinox's layers, as the built-in nets use them."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp


def rectified(layer: Any) -> list[Any]:
    """The layer and a ReLU, with no bias at first and He's variance, six times Equinox's own."""
    fresh = layer.weight * math.sqrt(6), jnp.zeros_like(layer.bias)
    return [
        eqx.tree_at(lambda own: (own.weight, own.bias), layer, fresh),
        eqx.nn.Lambda(jax.nn.relu),
    ]


class Convolution(eqx.nn.Conv2d):
    """Equinox's layer, unpadded, as one product of its weights with all patches of the image.

    On a CPU, XLA runs a convolution that lies inside a loop as naive code, several times slower.
    """

    def __call__(self, image: Any, *, key: Any = None) -> Any:
        patches = jnp.moveaxis(image, 0, -1)
        for axis in (1, 0):
            size, stride = self.kernel_size[axis], self.stride[axis]
            room = patches.shape[axis] - size + 1
            windows = [(slice(None),) * axis + (slice(n, n + room, stride),) for n in range(size)]
            patches = jnp.concatenate([patches[window] for window in windows], axis=-1)
        weights = jnp.moveaxis(self.weight, 1, -1).reshape(self.out_channels, -1)
        return jnp.moveaxis(patches @ weights.T, -1, 0) + self.bias
