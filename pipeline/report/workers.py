"""Draws figures in several processes, since Matplotlib holds the GIL."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

_inherited: Sequence[Callable[[], Any]] = ()
"""In a worker. It is forked, so it imports nothing again, and has the study already open."""


@contextlib.contextmanager
def started(calls: Sequence[Callable[[], T]], workers: int) -> Iterator[list[Callable[[], T]]]:
    """Begin the calls, and give a function for each that waits for its result.

    One that fails in a worker is made again here, so that its error has a traceback to explain.
    """
    if workers < 2 or len(calls) < 2:
        yield list(calls)
        return
    pool = concurrent.futures.ProcessPoolExecutor(
        min(workers, len(calls)), multiprocessing.get_context("fork"), _adopt, (calls,)
    )

    def begin(number: int) -> Callable[[], T]:
        future = pool.submit(_call, number)
        return lambda: calls[number]() if future.exception() else future.result()

    try:
        yield list(map(begin, range(len(calls))))
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(calls: Sequence[Callable[[], Any]]) -> None:
    global _inherited
    _inherited = calls
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed job would hold its locks for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _call(number: int) -> Any:
    return _inherited[number]()
