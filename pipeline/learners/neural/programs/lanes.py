"""Many runs and settings in one program, as lanes: the first axis of every array of the state.

Lanes take turns inside the program, instead of being mapped with `vmap`. So an idle lane costs
nothing, no convolution is grouped (slow on a CPU), and no lane's bits depend on its neighbours.
"""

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
        part = change(lane, jax.tree.map(lambda array: array[lane], state))
        return jax.tree.map(lambda array, own: array.at[lane].set(own), state, part)

    return jax.lax.fori_loop(0, chosen.sum(), turn, state)


def stacked(parts: list[Tree]) -> Tree:
    return jax.tree.map(lambda *arrays: jax.device_put(np.stack(arrays)), *parts)


def descend(weights: Tree, gradient: Tree, moments: Any, alpha: Any) -> tuple[Tree, Any]:
    """One step of Adam."""
    direction, moments = ADAM.update(gradient, moments)
    return optax.apply_updates(weights, optax.tree.scale(-alpha, direction)), moments
