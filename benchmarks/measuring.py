"""What every benchmark shares: a row of the table, and the clock."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def peak_megabytes() -> float:
    """This process's peak resident memory since the last call (Linux)."""
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    Path("/proc/self/clear_refs").write_text("5")
    return int(peak[0]) / 1e3


@dataclass
class Row:
    """Two rates from the same run of the benchmarks, in `unit` per second."""

    name: str
    unit: str
    ours: float
    baseline: float
    against: str
    """What the baseline is."""
    megabytes: float = field(default_factory=peak_megabytes)


def fastest(work: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """The least CPU seconds of the repeats, so that the first can pay for compiling."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = work()
        seconds.append(time.process_time() - began)
    return min(seconds), result
