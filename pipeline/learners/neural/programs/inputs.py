"""Encodes an observation as a net's input."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pipeline.spaces import TOO_WIDE_TO_SCALE, Space, is_bound

FEW_COLOURS = 8
FEW_VALUES = 1024


def encode(space: Space, observation: Any) -> Any:
    """One flat observation as (features,), or as (channels, height, width) if it is an image.

    States and small whole numbers are one-hot, as are the colours of a picture that has few.
    Other bounded numbers are scaled to -1..1, or in an image to 0..1.
    """
    low, high = np.array(space.low), np.array(space.high)
    bounded = is_bound([low, high], TOO_WIDE_TO_SCALE).all(axis=0) & (low < high)
    floor = np.where(bounded, low, 0).astype(np.float32)
    span = np.where(bounded, high, 1).astype(np.float32) - floor
    whole = space.discrete and bool((bounded | (low == high)).all())

    if len(space.shape) == 2 and whole and 2 < max(space.sizes) <= FEW_COLOURS:
        colours = (observation - floor).reshape(space.shape)
        return jnp.stack([colours == n for n in range(1, max(space.sizes))]).astype(jnp.float32)
    if len(space.shape) in (2, 3):
        image = ((observation - floor) / span).reshape(*space.shape[:2], -1)
        channels_first = len(space.shape) == 3 and space.shape[0] < space.shape[2]
        return image if channels_first else jnp.moveaxis(image, -1, 0)
    numbered = space.discrete and space.dimensions == 1 and high[0] - low[0] < 2**31 - 1
    if numbered or (whole and sum(space.sizes) <= FEW_VALUES):
        digits = (observation - low.astype(np.float32)).astype(jnp.int32)
        return jnp.concatenate(
            [jax.nn.one_hot(digits[d], n, dtype=jnp.float32) for d, n in enumerate(space.sizes)]
        )
    return (observation - floor) / span * np.float32(1 + bounded) - bounded.astype(np.float32)
