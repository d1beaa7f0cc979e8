import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.results.notation import SUPERSCRIPTS, notation


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (0.0625, "2⁻⁴"),
        (np.float64(2.0**-14), "2⁻¹⁴"),
        (3 / 256, "3×2⁻⁸"),
        (0.5, "0.5"),
        (0.9375, "0.9375"),
        (0.001, "0.001"),
        (1.0, "1"),
        (np.int64(16), "16"),
        (True, "True"),
        ([0.0625, 2], "[2⁻⁴, 2]"),
        ('{"name": "linear", "end": 0.03125, "over": null}', "linear (end 2⁻⁵)"),
    ],
)
def test_known_values(value, written):
    assert notation(value) == written


@given(st.floats(allow_nan=False) | st.builds(np.ldexp, st.integers(1, 200), st.integers(-60, 3)))
def test_a_number_can_be_read_back_exactly(value):
    factor, _, power = notation(value).partition("2⁻")
    power = power.translate({raised: plain for plain, raised in SUPERSCRIPTS.items()})
    assert float(factor.rstrip("×") or 1) * 2.0 ** -int(power or 0) == value


def test_samples_have_four_digits():
    assert notation(0.0123456789, sampled=True) == "0.01235"
