"""A perceptron, a convolutional net, and the choice between them."""

import itertools
import math
from typing import Any

from pipeline.errors import UserError
from pipeline.learners.neural.nets.base import Net, Sizes, sizes

LARGEST_MAP = 20
"""A convolution strides so that at most this many rows and columns are left."""


class Mlp(Net):
    """Dense layers of the `hidden` sizes, with ReLUs."""

    name = "mlp"

    hidden: Sizes = "64-32-16"

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        import jax
        from equinox import nn

        widths = [math.prod(shape), *sizes(self.hidden), outputs]
        layers = [nn.Lambda(jax.numpy.ravel)]
        for number, pair in enumerate(itertools.pairwise(widths)):
            layers += [
                nn.Linear(*pair, key=jax.random.fold_in(key, number)),
                nn.Lambda(jax.nn.relu),
            ]
        return nn.Sequential(layers[:-1])


class Conv(Mlp):
    """Unpadded 3 x 3 convolutions with these `channels`, then dense layers. For images."""

    name = "conv"
    slowness = 5.0

    channels: Sizes = "16-16"

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        import jax
        from equinox import nn

        if len(shape) != 3:
            raise UserError("net conv needs images, and these observations are vectors; use mlp")
        layers = []
        for channels in sizes(self.channels):
            key, own = jax.random.split(key)
            sides = shape[1:]
            strides = [math.ceil(side / LARGEST_MAP) for side in sides]
            kernel = [min(n, max(3, 2 * stride)) for n, stride in zip(sides, strides, strict=True)]
            layer = nn.Conv2d(shape[0], channels, kernel, strides, key=own)
            layers += [layer, nn.Lambda(jax.nn.relu)]
            shape = jax.eval_shape(layer, jax.ShapeDtypeStruct(shape, layer.weight.dtype)).shape
        return nn.Sequential([*layers, super().build(shape, outputs, key)])


class Auto(Mlp):
    """conv for images, and otherwise mlp."""

    name = "auto"

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        return (Conv if len(shape) == 3 else Mlp)(hidden=self.hidden).build(shape, outputs, key)
