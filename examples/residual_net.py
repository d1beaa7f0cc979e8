"""A net of one's own for cloning and a2c. In a config: `plugins: [residual_net.py]`, `net: residual`."""

import math

import equinox as eqx
import jax

from pipeline.plugin import Count, Net


class ResidualModule(eqx.Module):
    first: eqx.nn.Linear
    blocks: list[eqx.nn.MLP]
    norm: eqx.nn.LayerNorm
    last: eqx.nn.Linear

    def __call__(self, observation):
        x = self.first(observation.ravel())
        for block in self.blocks:
            x = x + block(x)
        return self.last(self.norm(x))


class Residual(Net):
    """`blocks` residual blocks, each `width` wide."""

    name = "residual"

    width: Count = 32
    blocks: Count = 2

    def build(self, shape, outputs, key):
        first, last, *keys = jax.random.split(key, self.blocks + 2)
        return ResidualModule(
            eqx.nn.Linear(math.prod(shape), self.width, key=first),
            [eqx.nn.MLP(self.width, self.width, self.width, depth=1, key=own) for own in keys],
            eqx.nn.LayerNorm(self.width),
            eqx.nn.Linear(self.width, outputs, key=last),
        )
