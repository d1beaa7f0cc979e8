"""How far the two main kernels are from this processor's rate of loads and stores."""

from collections.abc import Iterator

import numpy as np

import pipeline
from benchmarks.headline import PEERS_GRID, section
from benchmarks.measuring import Row, fastest
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows

ROWS_WRITTEN = 9 * 10
"""A step at lambda 0 writes its 9 active rows in theta (3 times), f, w (twice), h (twice), z (twice)."""
BYTES_MOVED = 8 * 16
"""A step of an episode loads or stores 15 floats and two 32-bit indices."""


@kernel
def _update_rows(rows: Rows, count: int, passes: int) -> None:
    for _ in range(passes):
        for row in range(count):
            rows[row] += 1.0


def measure() -> Iterator[Row]:
    rows = Rows(128, 16)
    limit = 128 * 10**6 / fastest(lambda: _update_rows(rows, 128, 10**6))[0]
    against = "a bare loop that loads, adds and stores in L1"
    keys = section(PEERS_GRID | {"lambda": 0}, runs=2)
    learner = keys.pop("learners")["ace"]
    seconds, runs = fastest(
        lambda: pipeline.run(learner=learner, experience="uniform", progress=False, **keys)
    )
    block_steps = len(runs.settings) / 16 * len(runs) * 100_000
    yield Row(
        "Rows that learning updates, counted per 16 lanes",
        "rows",
        ROWS_WRITTEN * block_steps / seconds,
        limit,
        against,
    )
    seconds, returns = fastest(runs.returns)
    moved = BYTES_MOVED * -np.sum(returns[:, :, 1:]) / seconds  # step 0's equal policies run once
    yield Row("Bytes that evaluation loads and stores", "bytes", moved, limit * 2 * 128, against)
