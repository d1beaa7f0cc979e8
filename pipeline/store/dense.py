"""A large array written piece by piece, in any order, with little memory."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from pipeline.store import files, lock
from pipeline.store.layout import Layout
from pipeline.store.ledger import ExperimentLedger

Write = Callable[[np.ndarray, list[int], int], None]


@contextlib.contextmanager
def writing(
    layout: Layout, path: Path, dtype: np.dtype, shape: tuple[int, int], inputs: str
) -> Iterator[Write]:
    """Yields `write(block, rows, column)`, which threads may share. The file appears at the end.

    Plain writes, not a memmap: a full disk is then an OSError rather than SIGBUS.
    """
    with files.temporary(path.parent) as draft:
        start = np.lib.format.open_memmap(draft, "w+", dtype, shape).offset

        def write(block: np.ndarray, rows: list[int], column: int) -> None:
            with open(draft, "r+b") as file:
                for row, items in zip(rows, block, strict=True):
                    file.seek(start + (row * shape[1] + column) * dtype.itemsize)
                    file.write(items.view(np.uint8).data)

        yield write
        with lock.turn(layout.root):
            ExperimentLedger(layout).place({path: draft}, inputs)
