import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipeline.kernels import maths
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows


@kernel
def _apply(rows, out, count):
    for row in range(count):
        x = rows[row]
        out[row] = maths.exp(x), maths.cos(x), maths.sin(x), maths.clip(x, -1.0, 2.0)


def functions(x, width):
    rows, out = Rows(len(x) // width, width), Rows(len(x) // width, width, 4)
    rows.array.flat = x
    _apply(rows, out, rows.count)
    return out.array.reshape(4, -1)


def test_exp_is_within_two_ulp_with_the_same_bits_at_any_width():
    x = np.random.default_rng(0).uniform(-230, 709, 160_000)
    ours = functions(x, 16)[0]
    assert (np.abs(ours - np.exp(x)) <= 2 * np.spacing(np.exp(x))).all()
    np.testing.assert_array_equal(ours, functions(x, 1)[0])


@pytest.mark.parametrize("width", [1, 16])
def test_special_values(width):
    exp, _, _, clipped = functions(np.resize([0, -231, -np.inf, np.nan], 16), width)[:, :4]
    np.testing.assert_allclose(exp, [1, np.exp(-230), np.exp(-230), np.nan], rtol=1e-15)
    np.testing.assert_array_equal(clipped, [0, -1, -1, -1])


@given(arrays(float, 64, elements=st.floats(-1e5, 1e5) | st.floats(-7, 7)))
def test_polynomial_cos_and_sin(x):
    np.testing.assert_allclose(functions(x, 16)[1:3], [np.cos(x), np.sin(x)], rtol=0, atol=5e-16)


@kernel
def _sum_of_calls(callback, count):
    total = 0
    for n in range(count):
        total += callback.call(n)
    return total


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_an_exception_in_a_callback_ends_the_kernel_and_leaves_it_usable(kind):
    def square(n):
        if n == 5:
            raise kind("five")
        return n * n

    callback = Callback(square)
    with pytest.raises(kind, match="five"):
        _sum_of_calls(callback, 10)
    assert _sum_of_calls(callback, 5) == 30
