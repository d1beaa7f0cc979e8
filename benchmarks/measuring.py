"""What every benchmark shares: a row of the table, and the clock."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Row(NamedTuple):
    """Two rates from the same run of the benchmarks, in `unit` per CPU second."""

    name: str
    unit: str
    ours: float
    baseline: float
    against: str
    """What the baseline is."""


def fastest(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """The least CPU seconds of the repeats, so that the first can pay for compiling."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
    return min(seconds), result
