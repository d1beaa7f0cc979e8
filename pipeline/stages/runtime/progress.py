"""Progress as whole lines, which stay readable when jobs share a terminal or write to a log."""

import contextlib
import datetime
import os
import sys
import time
from collections.abc import Sequence

EVERY_SECONDS = 5.0


class Progress:
    def __init__(self, title: str, costs: Sequence[float]) -> None:
        self.title = title
        self.cost = sum(costs)
        self.tasks_left, self.cost_done = len(costs), 0.0
        self.began = self.told = time.monotonic()
        self.first: tuple[float, float] | None = None
        self._say("started")

    def count(self, cost: float) -> None:
        now = time.monotonic()
        self.tasks_left -= 1
        self.cost_done += cost
        # The rate is taken from the end of the first task, which also pays for compiling.
        self.first = since, before = self.first or (now, self.cost_done)
        if not self.tasks_left:
            self._say(f"done in {duration(now - self.began)}")
        elif now - max(self.told, since - EVERY_SECONDS / 2) > EVERY_SECONDS:
            left = (now - since) * (self.cost - self.cost_done) / (self.cost_done - before)
            self._say(f"{self.cost_done / self.cost:.0%}, about {duration(left)} left")
            self.told = now

    def _say(self, news: str) -> None:
        say(f"{self.title}: {news}")


def say(line: str) -> None:
    """If a job failed because its reader has gone, as in `snakemake | head`, Snakemake would hang.

    `sys.stderr` would keep the line, and fail on it again at the exit.
    """
    with contextlib.suppress(OSError):
        os.write(2, f"{line}\n".encode(sys.stderr.encoding, "backslashreplace"))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(datetime.timedelta(seconds=round(seconds)))
