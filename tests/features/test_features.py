import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import UserError
from pipeline.features.base import Features
from pipeline.spaces import Space
from tests import dense


def tiles(low, high, counts, tilings, /, **more):
    spec = {"name": "tile_coding", "tiles": counts, "tilings": tilings, **more}
    return Features.over(Space(tuple(low), tuple(high)), spec)


@pytest.mark.parametrize(("dimensions", "tilings"), [(1, 1), (2, 8), (4, 5)])
@given(data=st.data())
def test_tile_coding_follows_its_formula(dimensions, tilings, data):
    def vector(elements):
        return data.draw(st.lists(elements, min_size=dimensions, max_size=dimensions))

    low, counts, bias = (
        np.array(vector(st.integers(-9, 9))),
        vector(st.integers(1, 4)),
        dimensions > 1,
    )
    high = low + vector(st.integers(1, 9))
    observation = np.array(vector(st.floats(-20, 20) | st.integers(-9, 18)), float)
    ours = tiles(low, high, counts, tilings, bias=bias).dense(observation)
    np.testing.assert_array_equal(
        ours, dense.tile_coder(low, high, counts, tilings, bias)(observation)
    )


def test_the_sizes_of_the_published_tiling():
    features = tiles([0, 0], [1, 1], [4, 4], 8)
    assert (features.size, features.active, features.cells) == (201, 9, 33 * 33)


@pytest.mark.parametrize("high", [0.6, 0.07, 0.7, 4 * np.pi])
def test_the_upper_bound_its_float32_rounding_and_beyond_are_the_last_tile(high):
    encoded = tiles([-1], [high], [4], 1, bias=False).dense([[high], [np.float32(high)], [1e300]])
    np.testing.assert_array_equal(encoded, [[0, 0, 0, 0, 1]] * 3)


def test_infinite_bounds_name_the_dimension():
    with pytest.raises(UserError, match="dimension 1 runs from -inf to inf.*`low` and `high`"):
        tiles([0, -np.inf], [1, np.inf], [2, 2], 2)
    assert tiles([0, -np.inf], [1, np.inf], [2, 2], 2, low=[0, -3], high=[1, 3]).size == 19


def test_tile_coding_fits_a_sinc():
    rng, features = np.random.default_rng(0), tiles([-10, -10], [10, 10], [11, 11], 8)
    points = rng.uniform(-10, 10, (3000, 2))
    x, y = features.dense(points), np.sinc(np.hypot(*points.T) / np.pi)
    w = np.zeros(features.size)
    for row, target in zip(x[:1000], y[:1000], strict=True):
        w += 0.2 / features.active * (target - w @ row) * row
    assert np.sqrt(np.mean((x[1000:] @ w - y[1000:]) ** 2)) < y[1000:].std()


def test_one_hot_counts_the_last_dimension_fastest():
    features = Features.over(Space((0, 0, 5), (1, 2, 8), discrete=True), {"name": "one_hot"})
    np.testing.assert_array_equal(features.dense([1, 2, 8]), np.eye(24)[23])
    np.testing.assert_array_equal(features.dense([0, 1, 6]), np.eye(24)[5])


def test_aliased_merges_states_one_and_two():
    features = Features.over(Space((0,), (3,), discrete=True), {"name": "aliased"})
    np.testing.assert_array_equal(features.dense([[0], [1], [2], [3]]), np.eye(3)[[0, 1, 1, 2]])


BOX = Space((-1.0, 0.0), (1.0, 4.0))
POINTS = st.lists(st.floats(-3, 6), min_size=2, max_size=2).map(np.array)


@given(POINTS)
def test_fourier_follows_its_formula(point):
    ours = Features.over(BOX, {"name": "fourier", "order": 2}).dense(point)
    x, y = np.clip((point - BOX.low) / (2, 4), 0, 1)
    expected = [np.cos(np.pi * (i * x + j * y)) for i in range(3) for j in range(3)]
    np.testing.assert_allclose(ours, expected, atol=1e-14)


@given(POINTS)
def test_rbf_follows_its_formula(point):
    ours = Features.over(BOX, {"name": "rbf", "centers": [3, 1], "width": 0.5}).dense(point)
    squares = [(point[0] - x) ** 2 + ((point[1] - 2) / 4) ** 2 for x in (-1, 0, 1)]
    np.testing.assert_allclose(ours, [*np.exp(-2 * np.array(squares)), 1], rtol=1e-13)


def test_a_table_gives_its_rows_with_the_last_dimension_fastest():
    rows = [[0, 2, 0, -1], [0, 0, 0, 0], [0.5, 0, 0, 0], [0, 0, 3, 4]]
    table = Features.over(Space((1, 0), (2, 1), True), {"name": "table", "rows": rows})
    assert table.dense(np.array([[1, 0], [1, 1], [2, 0], [2, 1]])).tolist() == rows
    assert table.per_feature(0.3) == 0.3


def test_random_binary_is_drawn_evenly_and_anew_for_each_run():
    features = Features.over(
        Space((0,), (1999,), True), {"name": "random_binary", "size": 6, "active": 3}
    )
    states = np.arange(2000)[:, None]
    first, other_run, other_seed, again = (
        features.in_run(*cell).dense(states) for cell in [(0, 0), (0, 1), (1, 0), (0, 0)]
    )
    assert (first == again).all() and (first != other_run).any() and (first != other_seed).any()
    assert (first.sum(axis=1) == 3).all() and features.per_feature(3.0) == 1
    counts = np.unique(first, axis=0, return_counts=True)[1]
    assert len(counts) == 20 and np.abs(counts - 100).max() < 40  # four deviations
