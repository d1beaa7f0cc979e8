"""Calls from compiled code back into Python, for what cannot be compiled."""

import ctypes
import threading
from collections.abc import Callable, Generator

from pipeline.kernels.compiled import CallbackFailed, Struct

_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_FAILED = -(2**63)


def invoke(address: int, argument: int) -> int:
    """One instruction in compiled code."""
    return int(_PROTOTYPE(address)(argument))


class Callback(Struct):
    """Passes one integer each way; anything larger goes through arrays that both sides hold.

    An exception in `function`, Ctrl-C included, ends the kernel and is raised from its call.
    """

    def __init__(self, function: Callable[[int], int]) -> None:
        server = _serve(function)
        next(server)
        self._pointer = _PROTOTYPE(server.send)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0

    def call(self, argument: int) -> int:
        result = invoke(self.address, argument)
        if result == _FAILED:
            raise CallbackFailed
        return result


def _serve(function: Callable[[int], int]) -> Generator[int, int, None]:
    """A generator resumes inside its `try`. A function could be interrupted before reaching it."""
    result = 0
    while True:
        try:
            while True:
                result = function((yield result))
        except GeneratorExit:
            raise
        except BaseException as error:
            CallbackFailed.causes[threading.get_ident()], result = error, _FAILED
