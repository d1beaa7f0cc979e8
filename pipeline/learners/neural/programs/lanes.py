"""Many runs and settings in one program, as lanes: the first axis of every array of the state.

Lanes take turns inside the program, instead of being mapped with `vmap`. So an idle lane costs
nothing, no convolution is grouped (slow on a CPU), and no lane's bits depend on its neighbours.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
import optax

Tree = TypeVar("Tree")

ADAM = optax.scale_by_adam()


def each(chosen: Any, change: Callable[[Any, Tree], Tree], state: Tree) -> Tree:
    """Replace each lane's part of the state by `change(lane, part)`, where `chosen[lane]`."""
    order = jax.numpy.flatnonzero(chosen, size=len(chosen))

    def turn(number: Any, state: Tree) -> Tree:
        lane = order[number]
        part = jax.tree.map(lambda array: array[lane], state)
        # The condition always holds. It keeps XLA from fusing the reads above into the writes
        # below, which would make it copy the whole state at every turn.
        part = jax.lax.cond(chosen[lane], change, lambda _, same: same, lane, part)
        write = functools.partial(jax.lax.dynamic_update_index_in_dim, index=lane, axis=0)
        return jax.tree.map(write, state, part)

    return jax.lax.fori_loop(0, chosen.sum(), turn, state)


def stacked(parts: list[Tree]) -> Tree:
    return jax.tree.map(lambda *arrays: jax.device_put(np.stack(arrays)), *parts)


def descend(weights: Tree, gradient: Tree, moments: Any, alpha: Any) -> tuple[Tree, Any]:
    """One step of Adam."""
    direction, moments = ADAM.update(gradient, moments)
    return optax.apply_updates(weights, optax.tree.scale(-alpha, direction)), moments
