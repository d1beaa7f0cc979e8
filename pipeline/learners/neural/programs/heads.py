"""What an actor's last layer means: a softmax over discrete actions, or a Gaussian over a box."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from pipeline.spaces import TOO_WIDE_TO_SCALE, Space, is_bound

LEAST_SD = 1e-3
"""In half widths of the box. Without it, the likelihood of a deterministic log has no maximum."""


@dataclass(frozen=True)
class Softmax:
    """`outputs` are (rows, actions) logits. Methods from `log_pi` on give a value for each row."""

    size: int
    own_weights = 0
    """How many weights it has beside the net's."""

    def outputs(self, last_layer: Any, own: Any) -> Any:
        return last_layer

    def pi(self, outputs: Any) -> Any:
        """The numbers of the policy's `Distribution`."""
        return jax.nn.softmax(outputs)

    def log_pi(self, outputs: Any, actions: Any) -> Any:
        taken = actions[:, None] == jnp.arange(outputs.shape[1])
        return jnp.where(taken, jax.nn.log_softmax(outputs), 0).sum(axis=1)

    def entropy(self, outputs: Any) -> Any:
        log_pi = jax.nn.log_softmax(outputs)
        return -(jnp.exp(log_pi) * log_pi).sum(axis=1)

    def imitation_loss(self, outputs: Any, targets: Any) -> Any:
        """KL(target || policy). For a one-hot target that is the cross-entropy."""
        return optax.losses.kl_divergence(jax.nn.log_softmax(outputs), targets)


@dataclass(frozen=True)
class Gaussian:
    """The same for independent normal dimensions. `outputs` are the means, then the deviations.

    mean = c + h tanh(u) and sd = h (softplus(v) + LEAST_SD), where u and v are the halves of the
    last layer, and c and h the box's centre and half width. Where it is unbounded, mean = u and
    h = 1. A mean far outside the box would have all its draws clipped alike, and learn no more.
    """

    box: Space
    constant_sd: bool
    """Whether v is a weight of its own for each dimension, and the last layer only u."""

    @property
    def size(self) -> int:
        return 2 * self.box.dimensions

    @property
    def own_weights(self) -> int:
        return self.box.dimensions * self.constant_sd

    def outputs(self, last_layer: Any, own: Any) -> Any:
        bounds = np.array([self.box.low, self.box.high])
        bounded = is_bound(bounds, TOO_WIDE_TO_SCALE).all(axis=0)
        low, high = np.where(bounded, bounds, [[-1], [1]]).astype(np.float32)
        centre, half = (low + high) / 2, np.where(low < high, (high - low) / 2, 1)
        u, v = jnp.split(jnp.hstack([last_layer, jnp.tile(own, (len(last_layer), 1))]), 2, axis=1)
        mean = centre + half * jnp.where(bounded, jnp.tanh(u), u)
        return jnp.hstack([mean, half * (jax.nn.softplus(v) + LEAST_SD)])

    def pi(self, outputs: Any) -> Any:
        return outputs

    def log_pi(self, outputs: Any, actions: Any) -> Any:
        return jax.scipy.stats.norm.logpdf(actions, *jnp.split(outputs, 2, axis=1)).sum(axis=1)

    def entropy(self, outputs: Any) -> Any:
        _, sd = jnp.split(outputs, 2, axis=1)
        return jnp.log(sd * math.sqrt(2 * math.pi * math.e)).sum(axis=1)

    def imitation_loss(self, outputs: Any, targets: Any) -> Any:
        """The negative log density of the target actions."""
        return -self.log_pi(outputs, targets)


Head = Softmax | Gaussian
