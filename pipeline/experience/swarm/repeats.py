"""How often a walker repeats its action: the parameter `dt`."""

import reprlib
from typing import Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.kernels.compiled import Struct
from pipeline.kernels.maths import clip

MOST = 10_000
KEYS = ("mean", "deviation", "low", "high")


class Repeats(Struct):
    """A whole number, or `{mean, deviation, low, high}`: a Gaussian, clipped and rounded down."""

    def __init__(self, dt: Any) -> None:
        if isinstance(dt, dict):
            for key in sorted(dt.keys() - KEYS, key=str):
                raise UserError(f"dt: unknown key {key!r}. {choices(key, KEYS)}")
            for key in sorted({"mean", "deviation"} - dt.keys()):
                raise UserError(f"dt: the key {key!r} is missing")
            self.mean = _number("dt.mean", dt["mean"], 1, whole=False)
            self.deviation = _number("dt.deviation", dt["deviation"], 0, whole=False)
            self.low = _number("dt.low", dt.get("low", 1), 1)
            self.high = _number("dt.high", dt.get("high", MOST), int(self.low))
        else:
            self.mean = self.low = self.high = _number("dt", dt, 1)
            self.deviation = 0.0

    def draw(self, rng: np.random.Generator) -> int:
        spread = self.deviation * rng.standard_normal() if self.deviation else 0.0
        return int(clip(self.mean + spread, self.low, self.high))


def _number(key: str, value: Any, least: int, whole: bool = True) -> float:
    real = isinstance(value, int | float | np.integer) and not isinstance(value, bool)
    if not real or not least <= value <= MOST or (whole and value % 1):
        other = f", or {{{', '.join(KEYS)}}}" if key == "dt" else ""
        raise UserError(
            f"{key}: found {reprlib.repr(value)}; it should be a {'whole ' * whole}number from "
            f"{least} to {MOST:,}{other}"
        )
    return float(value)
