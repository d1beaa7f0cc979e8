"""Rows that are written once and then read in any order, without filling memory."""

import contextlib
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from pipeline.core import limits

MEMORY_BYTES = 2**26


class Spool:
    """In memory while they are few, and then in a temporary file."""

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype, self.count = dtype, 0
        # Rows as bytes are copied several times faster than field by field.
        self.held = np.zeros(MEMORY_BYTES // dtype.itemsize, f"V{dtype.itemsize}")
        self.file: IO[bytes] | None = None

    @contextlib.contextmanager
    def adding(self, count: int) -> Iterator[np.ndarray]:
        """Zeroed rows to fill."""
        first, self.count = self.count, self.count + count
        limits.check("bytes of transitions in a log", self.count * self.dtype.itemsize)
        if self.count <= len(self.held):
            yield self.held[first : self.count].view(self.dtype)
            return
        if not self.file:
            self.file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self.file.close)
            self.file.write(self.held[:first].data)
            self.held = self.held[:0].copy()
        yield (rows := np.zeros(count, self.held.dtype)).view(self.dtype)
        self.file.write(rows.data)
        self.file.flush()

    def __getitem__(self, index: np.ndarray) -> np.ndarray:
        """A copy. The file is mapped anew each time, so that what has been read leaves memory."""
        rows = np.memmap(self.file, self.held.dtype, "r") if self.file else self.held
        return np.asarray(rows.take(index)).view(self.dtype)
