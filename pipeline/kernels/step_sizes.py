"""Lets a schedule reach the step sizes of any rule, without a line about it in the rule."""

import copy
from typing import TypeVar

from pipeline.kernels.compiled import Struct

T = TypeVar("T", bound=Struct)

PREFIX = "alpha"


def scaled(rule: T, factor: float) -> T:
    """The rule, with each real attribute whose name starts with `PREFIX` multiplied by `factor`.

    It shares the rule's storage. In compiled code this is a multiplication for each.
    """
    other = copy.copy(rule)
    for name, value in vars(rule).items():
        if name.startswith(PREFIX) and isinstance(value, float):
            setattr(other, name, value * factor)
    return other
