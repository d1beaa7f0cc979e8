import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pipeline.kernels import maths
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import any_width, compiled, interpreted, kernel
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


@compiled
def _of_two(x, y):
    cube = x
    cube **= 3
    return maths.log(x), maths.tanh(x), x**y, x**2, cube, 0.9**y, maths.exp(x), x * 2 ** len((x, y))


@kernel
@any_width
def _apply_to_two(rows, out):
    for row in range(len(rows)):
        out[row] = _of_two(*rows[row])


def of_two(x, y):
    """`_of_two`, after checking that a single lane has the bits of 16."""
    results = []
    for width in (1, 16):
        rows, out = Rows(len(x) // width, width, 2), Rows(len(x) // width, width, 8)
        rows.array.flat = np.array([x, y])
        _apply_to_two(rows, out)
        results.append(out.array.reshape(8, -1))
    np.testing.assert_array_equal(*results)
    return results[0]


def ulps(ours, exact):
    return (np.abs(ours - exact) / np.spacing(np.abs(exact).astype(float))).max()


def test_log_tanh_and_powers_are_as_accurate_as_they_say():
    rng = np.random.default_rng(0)
    x = np.concatenate([10 ** rng.uniform(-high, high, 48_000) for high in (300, 2, 0.3, 1e-6)])
    y = rng.uniform(-700, 700, len(x)) / np.log(x) * rng.choice([1, 0.01], len(x))
    log, tanh, power, *_ = of_two(x, y)
    exact = x.astype(np.longdouble)
    assert ulps(log, np.log(exact)) <= 2 and ulps(tanh, np.tanh(exact)) <= 4
    np.testing.assert_allclose(power, x**y, rtol=2e-13)


EDGES = [0, 1, -1, 2, -2, 0.5, -0.5, 3, -17, 16, 1e-310, 1e308, 800, np.inf, -1e300, np.nan]


def test_log_tanh_and_powers_at_the_edges():
    x, y = (axis.ravel() for axis in np.meshgrid(EDGES, EDGES))
    with np.errstate(all="ignore"):
        exp = np.exp(np.maximum(x, -230))
        expected = np.log(x), np.tanh(x), x**y, x * x, x * x * x, 0.9**y, exp, 4 * x
        np.testing.assert_allclose(of_two(x, y), expected, rtol=2e-13)
        np.testing.assert_array_equal(of_two(x, y)[3], x * x)
        with interpreted():
            plain = [(maths.log(a), maths.tanh(a), maths.power(a, b)) for a, b in np.c_[x, y]]
        np.testing.assert_allclose(np.transpose(plain), expected[:3], rtol=2e-13)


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
