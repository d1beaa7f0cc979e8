"""A process that makes calls for this one, so that a crash in a call ends only that call.

It is started afresh and never forked, since a fork is unsafe beside threads and on macOS.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")


class Crash(Exception):
    """The worker's process ended during a call."""


class Worker:
    """The process starts at the first call, and again at the call after a crash."""

    def __init__(self) -> None:
        self._process: Any = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result are pickled. An exception counts as a crash."""
        if not self._process:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=[far_end])
            process.start()
            self._process = process
            far_end.close()
        try:
            self._pipe.send((function, arguments))
            return self._pipe.recv()
        except (EOFError, OSError):
            status = self.close()
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        raise Crash(f"its process ended with {cause}")

    def close(self) -> int:
        """End the process, and return its exit status."""
        process, self._process = self._process, None
        if not process:
            return 0
        self._pipe.close()
        process.join()
        return process.exitcode


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(200_000)  # most of its life is imports, which leave nothing to collect
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return gc.freeze()
        pipe.send(function(*arguments))


def _end_with_parent() -> None:
    """A worker that outlived a killed job would go on writing in the results folder."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
