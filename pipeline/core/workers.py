"""A process that makes calls for this one, so that a crash in a call ends only that call.

It is a new interpreter. A fork is unsafe beside threads and on macOS, and `multiprocessing` would run
the user's main script again, or fail where there is none.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

T = TypeVar("T")


class Crash(Exception):
    """The worker's process ended during a call."""


class Worker:
    """The process starts at the first call, and again at the call after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result are pickled. An exception counts as a crash."""
        if not self._process:
            self._start()
        try:
            self._pipe.send((function, arguments))
            return self._pipe.recv()
        except (EOFError, OSError):
            status = self.close()
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        raise Crash(f"its process ended with {cause}")

    def _start(self) -> None:
        (self._pipe, far_end), (self._lifeline, far_lifeline) = Pipe(), Pipe()
        with far_end, far_lifeline:
            ends = far_end.fileno(), far_lifeline.fileno()
            code = f"import sys; sys.path = sys.argv[1:]; import {__name__} as own; own.serve{ends}"
            command = [sys.executable, "-c", code, *sys.path]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=ends)

    def close(self) -> int:
        """End the process, and return its exit status."""
        process, self._process = self._process, None
        if not process:
            return 0
        with self._lifeline:
            self._pipe.close()
            return process.wait()


def serve(calls: int, lifeline: int) -> None:
    """Runs in the worker, which is given the file descriptors of its two pipes."""
    del sys.argv[1:]
    os.set_inheritable(calls, False)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(200_000)  # most of its life is imports, which leave nothing to collect
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    pipe: Connection[Any, Any] = Connection(calls)
    while True:
        try:
            function, arguments = pipe.recv()
        except EOFError:
            return gc.freeze()
        pipe.send(function(*arguments))


def _end_with_parent(lifeline: int) -> None:
    """A worker that outlived a killed job would go on writing in the results folder."""
    os.read(lifeline, 1)  # nothing is sent, so this returns when the parent's end closes
    os._exit(1)
