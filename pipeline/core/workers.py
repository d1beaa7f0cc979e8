"""Processes that make calls for this one, so that a crash in a call ends only that call.

Each is a new interpreter. A fork is unsafe beside threads and on macOS, and `multiprocessing` would run
the user's main script again, or fail where there is none.
"""

import concurrent.futures as futures
import contextlib
import gc
import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Mapping
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, TypeVar

import cloudpickle

from pipeline.core import tracebacks

T = TypeVar("T")
Key = TypeVar("Key")


class Crash(Exception):
    """The worker's process ended during a call."""


class Failure(NamedTuple):
    """Stands for the result of a call that raised an exception, or crashed."""

    reason: str


class Worker:
    """The process starts at the first call, and again at the call after a crash."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function, its arguments and its result go through cloudpickle. An exception is a crash."""
        self.send(function, *arguments)
        return self.receive()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Begin a call, for a caller that has work of its own before it waits with `receive`."""
        message = cloudpickle.dumps((function, arguments))
        if not self._process:
            self._start()
        with contextlib.suppress(OSError):  # the process has ended, which `receive` will say
            self._pipe.send_bytes(message)

    def receive(self) -> Any:
        try:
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

    def kill(self) -> None:
        """Have the call that is under way end as a crash. Any thread may do this."""
        if process := self._process:
            process.kill()

    def close(self) -> int:
        """End the process, and return its exit status."""
        process, self._process = self._process, None
        if not process:
            return 0
        with self._lifeline:
            self._pipe.close()
            return process.wait()


class Pool:
    """Workers that last for many calls, so that each imports the user's libraries only once.

    There are as many as `cores` have room for, if a call may need any of the `resources`, which are
    as in `Agent.resources`. Calls that need a GPU take turns.
    """

    def __init__(self, cores: int, resources: Iterable[Mapping[str, int]]) -> None:
        counts = (1 if one.get("gpu") else cores // one.get("threads", 1) for one in resources)
        self.count = max(min(counts), 1)
        self._workers = [Worker() for _ in range(self.count)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def attempt(self, function: Callable[..., T], *arguments: Any) -> T | Failure:
        """Make the call in the next idle worker. Any thread may do this."""
        worker = self._idle.get()
        try:
            return worker.call(attempt, function, *arguments)
        except Crash as crash:
            return Failure(str(crash))
        finally:
            self._idle.put(worker)

    def each(
        self, function: Callable[..., T], calls: Iterable[tuple[Key, tuple[Any, ...]]]
    ) -> Generator[tuple[Key, T | Failure], None, None]:
        """Attempt the function on each key's arguments, and yield the outcomes as they come.

        `calls` is read in this thread, and only as workers fall idle. An exception here, such as
        Ctrl-C, kills the calls that are under way.
        """
        waiting, running = iter(calls), dict[futures.Future[T | Failure], Key]()
        with futures.ThreadPoolExecutor(self.count) as threads:
            try:
                while True:
                    for key, arguments in itertools.islice(waiting, self.count - len(running)):
                        running[threads.submit(self.attempt, function, *arguments)] = key
                    if not running:
                        return
                    for done in futures.wait(running, None, futures.FIRST_COMPLETED).done:
                        yield running.pop(done), done.result()
            finally:
                while futures.wait(running, 0.05).not_done:  # a worker may only now be starting
                    for worker in self._workers:
                        worker.kill()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def attempt(function: Callable[..., T], *arguments: Any) -> T | Failure:
    """Have a worker call this, to get a `Failure` for an exception. Only there is its traceback."""
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        known = tracebacks.blame(error) or tracebacks.explain(error)
        return Failure(str(known or traceback.format_exc()))
    finally:
        sys.stdout.flush()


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
        except (EOFError, ConnectionError):
            return gc.freeze()
        result = cloudpickle.dumps(function(*arguments))
        try:
            pipe.send_bytes(result)
        except ConnectionError:  # the caller has stopped waiting
            return None


def _end_with_parent(lifeline: int) -> None:
    """A worker that outlived a killed job would go on writing in the results folder."""
    os.read(lifeline, 1)  # nothing is sent, so this returns when the parent's end closes
    os._exit(1)
