import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.kernels.compiled import interpreted, kernel
from pipeline.kernels.products import SQUARE, View, transpose


@kernel
def turn(out, source, rows, columns, gap):
    transpose(View(out, 3, gap, 1), View(source, 5, columns, 1), rows, columns)


@settings(max_examples=30)
@given(st.integers(1, 40), st.integers(1, 4), st.booleans())
def test_a_transpose_agrees_with_numpy_and_writes_nothing_else(rows, squares, plain):
    columns, gap = squares * SQUARE, rows + 2
    source = np.arange(1, 6 + rows * columns, dtype=np.float32)
    out, expected = np.zeros((2, 3 + columns * gap), np.float32)
    expected[3:].reshape(columns, gap)[:, :rows] = source[5:].reshape(rows, columns).T
    with interpreted(plain):
        turn(out, source, rows, columns, gap)
    np.testing.assert_array_equal(out, expected)
