"""How a parameter's value is written for readers: in warnings, tables, figures and the page."""

import json
import math
from typing import Any

import numpy as np

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def notation(value: Any, sampled: bool = False) -> str:
    """A value as plain text, such as "0.9", "2⁻⁴", "3×2⁻⁸" or "tile_coding (tiles 4)".

    The text depends on the value alone, so it is the same wherever the value appears. Powers of two
    from 1/16 down, and their small multiples, are written as powers. Other numbers keep all their
    digits, unless they were `sampled` at random, when four are enough.
    """
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and value.startswith('{"'):
        return _component(value)
    if isinstance(value, list):
        return f"[{', '.join(notation(part, sampled) for part in value)}]"
    if not isinstance(value, float):
        return str(value)
    if 0 < value <= 1 / 16 and (ratio := value.as_integer_ratio())[0] < 100:
        power = "2" + str(-round(math.log2(ratio[1]))).translate(SUPERSCRIPTS)
        return power if ratio[0] == 1 else f"{ratio[0]}\N{MULTIPLICATION SIGN}{power}"
    return repr(float(f"{value:.4g}") if sampled else value).removesuffix(".0")


def _component(stored: str) -> str:
    """From its JSON, without the parameters that are unset."""
    try:
        spec = json.loads(stored)
        name = spec.pop("name")
    except (ValueError, KeyError):
        return stored
    given = [
        f"{key} {notation(value) if isinstance(value, float | list) else json.dumps(value)}"
        for key, value in spec.items()
        if value is not None
    ]
    return f"{name} ({', '.join(given)})" if given else name
