"""The loss of cloning, and many updates of every lane in one call."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from pipeline.learners.neural.programs import lanes
from pipeline.learners.neural.programs.network import Network, padded_length


class Pupil(NamedTuple):
    weights: Any
    moments: Any
    sound_updates: Any
    """How many updates have left the loss and the weights finite."""


def pupil(weights: Any) -> Pupil:
    return Pupil(weights, lanes.ADAM.init(weights), jnp.int32(0))


def losses(logits: Any, targets: Any) -> Any:
    """KL(target || policy) of each row. For a one-hot target that is the cross-entropy."""
    return optax.losses.kl_divergence(jax.nn.log_softmax(logits), targets)


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def fit(
    network: Network,
    pupils: Pupil,
    alphas: Any,
    runs: Any,
    observations: Any,
    targets: Any,
    counts: Any,
) -> Pupil:
    """Each lane learns from its run's first `counts[lane]` batches: (runs, batches, rows, ...)."""

    def lesson(lane: Any, pupil: Pupil) -> Pupil:
        def update(batch: Any, pupil: Pupil) -> Pupil:
            def loss(weights: Any) -> Any:
                logits = network.apply(weights, observations[runs[lane], batch])
                return losses(logits, targets[runs[lane], batch]).mean()

            value, gradient = jax.value_and_grad(loss)(pupil.weights)
            weights, moments = lanes.descend(pupil.weights, gradient, pupil.moments, alphas[lane])
            sound = jnp.isfinite(value) & jnp.isfinite(weights).all()
            return Pupil(jnp.where(sound, weights, jnp.nan), moments, pupil.sound_updates + sound)

        return jax.lax.fori_loop(0, counts[lane], update, pupil)

    return lanes.each(counts > 0, lesson, pupils)


def marks(logits: Any, targets: Any) -> Any:
    """Sums over the rows: the loss, and the policy's entropy."""
    rows = len(logits)
    padding = (0, padded_length(rows) - rows), (0, 0)
    each = _marks(np.pad(logits, padding), np.pad(targets, padding))
    return np.asarray(each, np.float64)[:, :rows].sum(axis=1)


@jax.jit
def _marks(logits: Any, targets: Any) -> Any:
    entropy = optax.losses.softmax_cross_entropy(logits, jax.nn.softmax(logits))
    return jnp.stack([losses(logits, targets), entropy])
