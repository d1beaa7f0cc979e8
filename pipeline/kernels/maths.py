"""Functions that work on floats and on lanes alike. Use `where` in the place of `if`.

The undecorated ones are single instructions in compiled code; their bodies serve plain Python.
"""

import ctypes
import math
from typing import Any, TypeVar

import numpy as np

from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes, Mask

T = TypeVar("T")

_FMA = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(("fma", ctypes.CDLL(None)))


def where(condition: Mask, yes: Lanes, no: Lanes) -> Lanes:
    """`yes` in the lanes where the condition holds, and `no` in the others. Both are computed."""
    if isinstance(condition, np.ndarray):  # the units of a network's layer
        return np.where(condition, yes, no)
    return yes if condition else no


def any_lane(condition: Mask) -> bool:
    return bool(np.any(condition))


def by_precision(x: Lanes, double: T, single: Any) -> T:
    """One of two constants, by the precision of x."""
    return single if getattr(x, "itemsize", 8) == 4 else double


def in_double(x: Lanes) -> Lanes:
    return np.float64(x)


def rounded_like(model: Lanes, x: Lanes) -> Lanes:
    """x in the precision of `model`."""
    return by_precision(model, np.float64, np.float32)(x)


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a b + c, rounded once where the processor can."""
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray) or isinstance(c, np.ndarray):
        return a * b + c
    return np.float64(_FMA(a, b, c))


def floor(x: Lanes) -> Lanes:
    """The greatest whole number up to x, as a float."""
    return np.floor(np.float64(x))


def sqrt(x: Lanes) -> Lanes:
    """The square root, which is NaN below 0."""
    return np.sqrt(x)


def power_of_two(k: Lanes) -> Lanes:
    """2^k for a whole k in -1022..1023."""
    return np.float64(2.0) ** k


def exponent(x: Lanes) -> Lanes:
    """The whole k for which x / 2^k lies in [1, 2), for a normal x above 0."""
    return np.float64(np.frexp(x)[1] - 1)


def mantissa(x: Lanes) -> Lanes:
    """x / 2^exponent(x)"""
    return 2.0 * np.frexp(x)[0]


def alternate(x: Lanes, k: Lanes) -> Lanes:
    """(-1)^k x for a whole k."""
    return -x if k % 2 else x


def watch(nan_flag: Lanes, x: Lanes) -> Lanes:
    """The flag's next value. It starts at 0, and is NaN from the first `x` that is not finite."""
    return nan_flag + (x - x)


@compiled
def cos(x: Lanes) -> Lanes:
    """The cosine: `polynomial_cos` on lanes and in learning, elsewhere the C library's as in Gymnasium."""
    return math.cos(x) if math.isfinite(x) else math.nan


@compiled
def sin(x: Lanes) -> Lanes:
    """The sine: `polynomial_sin` on lanes and in learning, elsewhere the C library's as in Gymnasium."""
    return math.sin(x) if math.isfinite(x) else math.nan


def lane_of(x: Lanes, lane: int) -> float:
    return x


def with_lane(x: Lanes, lane: int, value: float) -> Lanes:
    """x with one lane replaced."""
    return value


def whole(x: Lanes) -> int:
    """A float as an integer, fit for indexing. Lanes stay as they are."""
    return int(x)


@compiled
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The greater of two values, lane by lane."""
    return where(a > b, a, b)


@compiled
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The lesser of two values, lane by lane."""
    return where(a < b, a, b)


@compiled
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """x, limited to [low, high]. NaN becomes `low`, so the result is always safe to index with."""
    return minimum(maximum(x, low), high)


@compiled
def flush(x: Lanes, tiny: float) -> Lanes:
    """Zero in the place of what is smaller than `tiny`: denormal numbers are very slow."""
    return where(abs(x) < max(tiny, by_precision(x, 0.0, 1e-25)), 0.0, x)


_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(13, -1, -1))
# The Taylor series of e^r, cut short by Chebyshev economisation on |r| <= ln(2) / 2.
_SINGLE_EXP_SERIES = (0.001393365035, 0.00836318012, 0.0416664649, 0.16666576976, 0.5, 1.0, 1.0)
_EXPM1_SERIES, _SINGLE_EXPM1_SERIES = _EXP_SERIES[:-1], _SINGLE_EXP_SERIES[:-1]  # of (e^r - 1) / r
_LOG_SERIES = tuple(2 / n for n in range(23, 1, -2))  # of (2 atanh(s) - 2 s) / s^3, in s^2
# Taylor series of cos r and (sin r) / r in r^2, cut to nine terms by Chebyshev economisation
# on |r| <= pi / 2.
_COS_SERIES = (
    4.6089515149378216e-14, -1.1462899636758541e-11, 2.087656175916741e-09,
    -2.7557316389549415e-07, 2.480158727740028e-05, -0.0013888888888772912,
    0.04166666666666388, -0.4999999999999997, 1.0,
)  # fmt: skip
_SIN_SERIES = (
    2.721560714613808e-15, -7.64302528605654e-13, 1.6058940832795057e-10,
    -2.505210688972639e-08, 2.7557319211221136e-06, -0.0001984126984120863,
    0.008333333333333186, -0.16666666666666666, 1.0,
)  # fmt: skip
# Each constant is split so that a whole multiple of its head is exact.
_LN2 = _LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
_SINGLE_LN2 = 0.693359375, -2.12194440e-4
_PI_HEAD, _PI_TAIL = 3.1415926534682512, 1.2154201013012384e-10


@compiled
def polynomial(coefficients: tuple[float, ...], x: Lanes) -> Lanes:
    """Highest power first. Two Horner chains, which take turns, halve the latency."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for n in range(2, len(coefficients)):
        odd, even = even, fma(odd, square, coefficients[n])
    return fma(odd, x, even)


@compiled
def _doublings(x: Lanes) -> tuple[Lanes, Lanes]:
    """r and k such that x = r + k ln 2, with k whole and r as small as can be."""
    k = floor(fma(x, 1 / math.log(2.0), 0.5))
    head, tail = by_precision(x, _LN2, _SINGLE_LN2)
    return fma(k, -tail, fma(k, -head, x)), k


@compiled
def exp_from(least: float, x: Lanes) -> Lanes:
    """`exp` of x, or of `least` if that is greater, without the test for overflow."""
    r, k = _doublings(where(x < least, least, x))
    return polynomial(by_precision(x, _EXP_SERIES, _SINGLE_EXP_SERIES), r) * power_of_two(k)


@compiled
def exp_below_709(x: Lanes) -> Lanes:
    """`exp`, without its test for overflow."""
    return exp_from(by_precision(x, -230.0, -80.0), x)


@compiled
def exp(x: Lanes) -> Lanes:
    """e^x within 2 ulp, and infinite from 709.44. It stays at 1e-100 below -230: denormals are slow.

    In single precision it is infinite from 88.38, and stays at 2e-35 below -80.
    """
    most = by_precision(x, 709.5, 88.5)
    return exp_below_709(where(x > most, most, x))


@compiled
def log(x: Lanes) -> Lanes:
    """ln x within 2 ulp: -inf at 0, and NaN below."""
    return rounded_like(x, _log(in_double(x)))


@compiled
def _log(x: Lanes) -> Lanes:
    tiny = x < 1e-300
    normal = x * where(tiny, 2.0**100, 1.0)
    high = mantissa(normal) > math.sqrt(2.0)
    k = exponent(normal) + where(high, 1.0, 0.0) - where(tiny, 100.0, 0.0)
    f = mantissa(normal) * where(high, 0.5, 1.0) - 1.0
    s = f / (2.0 + f)  # ln(1 + f) = 2 atanh(s), and 2 s = f - s f
    rest = fma(s, fma(s * s, polynomial(_LOG_SERIES, s * s), -f), k * _LN2_TAIL)
    special = where(x == 0.0, -np.inf, where(x > 0.0, np.inf, np.nan))
    return where((x > 0.0) & (x < np.inf), fma(k, _LN2_HEAD, f + rest), special)


@compiled
def power(x: Lanes, y: Lanes) -> Lanes:
    """x^y within a relative 2e-13, which is also what `x ** y` means on lanes and in learning.

    A whole y from -15 to 15 multiplies, so `x ** 2` is `x * x` in value and in cost.
    """
    return rounded_like(x * y, _power(in_double(x), in_double(y)))


@compiled
def _power(x: Lanes, y: Lanes) -> Lanes:
    product, square, left = 1.0, 1.0 * x, abs(1.0 * y)
    for _ in range(4):
        half = floor(0.5 * left)
        product, square, left = (
            where(left > 2.0 * half, product * square, product),
            square * square,
            half,
        )
    is_whole = floor(y) == y
    logarithm = y * log(abs(x))
    r, k = _doublings(clip(logarithm, -750.0, 750.0))
    half = floor(0.5 * k)  # in two factors, each of which is a normal number
    size = polynomial(_EXP_SERIES, r) * power_of_two(half) * power_of_two(k - half)
    size = where(abs(x) == 1.0, 1.0, where(logarithm == logarithm, size, np.nan))
    sign = where(is_whole, where(2.0 * floor(0.5 * y) == y, 1.0, -1.0), np.nan)
    multiplied = where(y < 0, 1.0 / product, product)
    return where(is_whole & (left == 0.0), multiplied, where(x < 0, sign * size, size))


@compiled
def tanh(x: Lanes) -> Lanes:
    """tanh x within 4 ulp."""
    r, k = _doublings(where(abs(x) > 20.0, 40.0, 2.0 * abs(x)))
    series = by_precision(x, _EXPM1_SERIES, _SINGLE_EXPM1_SERIES)
    grown = fma(r * polynomial(series, r), power_of_two(k), power_of_two(k) - 1.0)
    return where(x < 0.0, -grown, grown) / (grown + 2.0)


@compiled
def _half_turns(x: Lanes) -> tuple[Lanes, Lanes]:
    """r and k such that x = r + k pi, with k whole and r as small as can be."""
    k = floor(fma(x, 1 / math.pi, 0.5))
    return fma(k, -_PI_TAIL, fma(k, -_PI_HEAD, x)), k


def polynomial_cos(x: Lanes) -> Lanes:
    """cos x within 5e-16 for |x| up to 1e5."""
    r, k = _half_turns(in_double(x))
    return rounded_like(x, alternate(polynomial(_COS_SERIES, r * r), k))


def polynomial_sin(x: Lanes) -> Lanes:
    """sin x within 5e-16 for |x| up to 1e5."""
    r, k = _half_turns(in_double(x))
    return rounded_like(x, alternate(r * polynomial(_SIN_SERIES, r * r), k))


cos.on_lanes, sin.on_lanes = polynomial_cos, polynomial_sin  # type: ignore[attr-defined]
