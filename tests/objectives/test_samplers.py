"""A tabulated policy and one that is read where it lies must choose alike."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pipeline.features.base import Features
from pipeline.kernels.lanes import Rows
from pipeline.kernels.weights import Weights
from pipeline.policies.linear import LinearFamily, Softmax, StoredWeights
from pipeline.spaces import Space


@given(st.integers(1, 9), st.integers(0, 1000))
def test_stored_and_loaded_weights_give_the_same_bits(tilings, seed):
    spec = {"name": "tile_coding", "tiles": [3], "tilings": tilings}
    features, rng = Features.over(Space((0.0,), (1.0,)), spec), np.random.default_rng(seed)
    values, x = rng.normal(size=(3, features.size)), features.vector()
    features.encode([rng.random()], x)
    loaded = Weights(features.size, 3, Rows(1, 1))
    stored = StoredWeights(LinearFamily(Softmax, features, 3), 1)
    loaded.load(0, values)
    stored.read(values[None])
    ours, theirs = Rows(3, 1), Rows(3, 1)
    loaded.dot_each(x, ours)
    stored.dot_each(x, theirs)
    np.testing.assert_allclose(ours.array[:, 0], values[:, x.indices].sum(axis=1), atol=1e-12)
    np.testing.assert_array_equal(ours.array, theirs.array)
