"""Quantities that a rule names, so that they can be looked at step by step."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes

__incidental__ = ("_LIBC", "KEY", "_text")

_LIBC = ctypes.CDLL(None)
_LIBC.pthread_getspecific.restype = ctypes.c_void_p
KEY = ctypes.c_ulong()
"""Each thread keeps the address of its open log under this key, where compiled code finds it."""
_LIBC.pthread_key_create(ctypes.byref(KEY), None)


def metric(name: str, value: Lanes) -> None:
    """Name a quantity of this step: it becomes a column of `metrics(setting, run)`.

    `name` is a string literal, and `value` a number or a condition. In a sweep this compiles to
    nothing.
    """
    if address := _LIBC.pthread_getspecific(KEY):
        words = ctypes.cast(address, ctypes.POINTER(ctypes.c_int64))
        if (entry := words[0] + 1) <= words[1]:
            words[2 * entry] = ctypes.addressof(_text(name))
            words[2 * entry + 1] = np.float64(value).view(np.int64)
        words[0] = entry


@functools.cache
def _text(name: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(name.encode())


class MetricLog(Struct):
    """Takes the calls of `metric`. They are compiled in only where a kernel's arguments hold one.

    The first row of `words` is the number of calls and the room for them. Each later row is the
    address of a name, and the bits of a value.
    """

    def __init__(self, room: int) -> None:
        self.words = np.zeros((room + 1, 2), np.int64)
        self.words[0, 1], self.values = room, self.words[:, 1].view(float)

    def end_step(self, reward: float) -> None:
        """An entry without a name."""
        calls = self.words[0, 0] = self.words[0, 0] + 1
        if calls <= self.words[0, 1]:
            self.words[calls, 0], self.values[calls] = 0, reward

    def is_half_full(self) -> bool:
        return 2 * self.words[0, 0] > self.words[0, 1]

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Meanwhile, this thread's calls go here."""
        before = _LIBC.pthread_getspecific(KEY)
        _LIBC.pthread_setspecific(KEY, ctypes.c_void_p(self.words.ctypes.data))
        try:
            yield
        finally:
            _LIBC.pthread_setspecific(KEY, ctypes.c_void_p(before))

    def take(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Empty it. Gives the distinct names, and for each call its name's number and its value."""
        import pandas as pd

        count, room = self.words[0]
        if count > room:
            raise UserError(f"a rule calls `metric` over {room // 2:,} times in one step")
        calls, self.words[0, 0] = self.words[1 : count + 1], 0
        numbers, addresses = pd.factorize(calls[:, 0])
        texts = [ctypes.string_at(at).decode() if at else "" for at in addresses.tolist()]
        names = list(dict.fromkeys(texts))
        numbers = np.array(list(map(names.index, texts)), np.int64)[numbers]
        return names, numbers, self.values[1 : count + 1].copy()
