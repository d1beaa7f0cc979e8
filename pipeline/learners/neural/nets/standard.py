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

        from pipeline.learners.neural.layers import rectified

        widths, layers = [math.prod(shape), *sizes(self.hidden)], [nn.Lambda(jax.numpy.ravel)]
        last, *keys = jax.random.split(key, len(widths))
        for pair, own in zip(itertools.pairwise(widths), keys, strict=True):
            layers += rectified(nn.Linear(*pair, key=own))
        return nn.Sequential([*layers, nn.Linear(widths[-1], outputs, key=last)])


class Conv(Mlp):
    """Unpadded 3 x 3 convolutions with these `channels`, then dense layers. For images."""

    name = "conv"

    channels: Sizes = "16-16"
    hidden: Sizes = "64"

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        import jax
        from equinox import nn

        from pipeline.learners.neural.layers import Convolution, rectified

        if len(shape) != 3:
            raise UserError("net conv needs images, and these observations are vectors; use mlp")
        layers = []
        for channels in sizes(self.channels):
            key, own = jax.random.split(key)
            sides = shape[1:]
            strides = [math.ceil(side / LARGEST_MAP) for side in sides]
            kernel = [min(n, max(3, 2 * stride)) for n, stride in zip(sides, strides, strict=True)]
            layer = Convolution(shape[0], channels, kernel, strides, key=own)
            layers += rectified(layer)
            shape = jax.eval_shape(layer, jax.ShapeDtypeStruct(shape, layer.weight.dtype)).shape
        return nn.Sequential([*layers, super().build(shape, outputs, key)])


class Auto(Net):
    """conv for images, and otherwise mlp."""

    name = "auto"

    hidden: Sizes | None = None

    def build(self, shape: tuple[int, ...], outputs: int, key: Any) -> Any:
        kind = Conv if len(shape) == 3 else Mlp
        return kind(hidden=self.hidden or kind.hidden).build(shape, outputs, key)
