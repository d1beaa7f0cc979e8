"""Tells which data files users' code opens for reading, by Python's audit events."""

import contextlib
import contextvars
import functools
import os
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from pipeline.core.libraries import is_library

__incidental__ = True

Listener = Callable[[str, FrameType], None]
"""It gets a file's absolute path, and the innermost frame that is not a library's."""

_LISTENER = contextvars.ContextVar[Listener | None]("listener", default=None)
_WRITTEN: set[str] = set()
"""A file that this process wrote, such as a model for a physics engine, is no input."""
_NO_DATA = re.compile(
    rf"^(/(proc|sys|dev|etc|usr/share|usr/lib)|{re.escape(sysconfig.get_path('stdlib'))})/"
    r"|/(site-packages|dist-packages|__pycache__)/|\.(py|nbi|nbc)$"
)


@contextlib.contextmanager
def reported_to(listener: Listener) -> Iterator[None]:
    """Call the listener before each such file is opened in this thread. It may raise an error."""
    _install()
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def is_users(frame: FrameType) -> bool:
    return not _module(frame).startswith("pipeline.")


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "sqlite3.connect") or not (listener := _LISTENER.get()):
        return
    if isinstance(arguments[0], int):
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
        _WRITTEN.add(path)
    if path in _WRITTEN or _NO_DATA.search(path) or not os.path.isfile(path):
        return
    frame: FrameType | None = sys._getframe(1)
    while frame and is_library(_module(frame)):
        if _module(frame).startswith(("importlib._bootstrap", "numba.")):
            return  # a library is loading itself
        frame = frame.f_back
    # Our own code opens logs, shards and kernels. Only through an environment does it open others.
    if frame and (is_users(frame) or _module(frame).startswith("pipeline.environments.")):
        listener(path, frame)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "__main__"))
