"""Progress as whole lines, which stay readable when jobs share a terminal or write to a log."""

import contextlib
import datetime
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

EVERY_SECONDS = 4.0
"""The longest that an activity stays silent."""
FEWEST_SECONDS = 1.0
"""How much work must be measured before the time left is estimated."""


class Activity:
    """Something that a process is doing. While it is the innermost, it reports every few seconds.

    Args:
        title: What each line begins with.
        news: Gives the rest of a line. By default that is the time so far.
    """

    _open: list["Activity"] = []
    _told = 0.0
    """When this process last printed a line."""

    def __init__(self, title: str, news: Callable[[], str] | None = None) -> None:
        self.title, self.began = title, time.monotonic()
        self._news = news or (lambda: f"{duration(time.monotonic() - self.began)} so far")
        self._ended, self._lock = threading.Event(), threading.Lock()
        self._compilers, self._compiled, self._since = 0, 0.0, 0.0

    def __enter__(self) -> Self:
        self._open.append(self)
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        self._ticker.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._ticker.join()
        self._open.remove(self)

    def say(self, news: str) -> None:
        say(f"{self.title}: {news}")

    def _tick(self) -> None:
        def wait() -> float:
            return max(Activity._told, self._open[0].began) + EVERY_SECONDS - time.monotonic()

        while not self._ended.wait(max(wait(), EVERY_SECONDS / 20)):
            if wait() <= 0 and self is self._open[-1]:
                self.say("still compiling" if self._compilers else self._news())

    def working_seconds(self) -> float:
        """The time since it began, without that in which any thread compiled."""
        with self._lock:
            return (
                (self._since if self._compilers else time.monotonic()) - self.began - self._compiled
            )

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        with self._lock:
            if not (self._compilers or self._compiled):
                self.say("compiling, which later runs are spared")
            self._since = self._since if self._compilers else time.monotonic()
            self._compilers += 1
        try:
            yield
        finally:
            with self._lock:
                self._compilers -= 1
                self._compiled += 0 if self._compilers else time.monotonic() - self._since


def compiling(kernel: str) -> contextlib.AbstractContextManager[None]:
    """One of the kernels' `WATCHERS`: it tells the innermost activity of a compilation."""
    return Activity._open[-1]._compiling() if Activity._open else contextlib.nullcontext()


class Progress(Activity):
    """An activity of tasks with estimated `costs`, from which it tells the time left."""

    def __init__(self, title: str, costs: Sequence[float]) -> None:
        super().__init__(title, self._estimate)
        self.cost, self.tasks_left = sum(costs), len(costs)
        self._marks = [(0.0, 0.0)]
        """The working time and the cost done: at the start, after the first task, and now."""
        self.say("started")

    def count(self, cost: float) -> None:
        """A task has ended."""
        self.tasks_left -= 1
        self._marks = [*self._marks[:2], (self.working_seconds(), self._marks[-1][1] + cost)]
        if not self.tasks_left:
            self.say(f"done in {duration(time.monotonic() - self.began)}")

    def _estimate(self) -> str:
        """The rate leaves out compiling, and the first task, which pays for imports and for JAX."""
        (since, before), (until, done) = self._marks[:2][-1], self._marks[-1]
        share = f"{done / (self.cost or 1):.0%}"
        if until - since < FEWEST_SECONDS or done <= before:
            return f"{share} after {duration(time.monotonic() - self.began)}"
        left = (until - since) * (self.cost - done) / (done - before)
        return f"{share}, about {duration(left)} left"


def say(line: str) -> None:
    """If a job failed because its reader has gone, as in `snakemake | head`, Snakemake would hang.

    `sys.stderr` would keep the line, and fail on it again at the exit.
    """
    Activity._told = time.monotonic()
    with contextlib.suppress(OSError):
        os.write(2, f"{line}\n".encode(sys.stderr.encoding, "backslashreplace"))


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 100 else str(datetime.timedelta(seconds=round(seconds)))
