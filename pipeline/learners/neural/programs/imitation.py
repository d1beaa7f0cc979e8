"""Cloning's updates: many of every lane in one call."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from pipeline.learners.neural.programs import lanes
from pipeline.learners.neural.programs.heads import Head
from pipeline.learners.neural.programs.network import Network, padded_length


class TrainState(NamedTuple):
    weights: Any
    moments: Any
    sound_updates: Any
    """How many updates have left the loss and the weights finite."""


def train_state(weights: Any) -> TrainState:
    return TrainState(weights, lanes.ADAM.init(weights), jnp.int32(0))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def fit(
    network: Network,
    states: TrainState,
    alphas: Any,
    runs: Any,
    observations: Any,
    targets: Any,
    counts: Any,
) -> TrainState:
    """Each lane learns from its run's first `counts[lane]` batches: (runs, batches, rows, ...)."""

    def fit_lane(lane: Any, state: TrainState) -> TrainState:
        def update(batch: Any, state: TrainState) -> TrainState:
            def loss(weights: Any) -> Any:
                outputs = network.apply(weights, observations[runs[lane], batch])
                return network.head.imitation_loss(outputs, targets[runs[lane], batch]).mean()

            value, gradient = jax.value_and_grad(loss)(state.weights)
            weights, moments = lanes.descend(state.weights, gradient, state.moments, alphas[lane])
            sound = jnp.isfinite(value) & jnp.isfinite(weights).all()
            return TrainState(
                jnp.where(sound, weights, jnp.nan), moments, state.sound_updates + sound
            )

        return jax.lax.fori_loop(0, counts[lane], update, state)

    return lanes.each(counts > 0, fit_lane, states)


def metrics(head: Head, outputs: Any, targets: Any) -> Any:
    """Sums over the rows: the loss, and the policy's entropy."""
    rows = len(outputs)
    padding = (0, padded_length(rows) - rows), (0, 0)
    each = _metrics(head, np.pad(outputs, padding), np.pad(targets, padding))
    return np.asarray(each, np.float64)[:, :rows].sum(axis=1)


@functools.partial(jax.jit, static_argnums=0)
def _metrics(head: Head, outputs: Any, targets: Any) -> Any:
    return jnp.stack([head.imitation_loss(outputs, targets), head.entropy(outputs)])
