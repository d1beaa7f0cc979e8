"""The checksum that ties a cell's returns to its weights, which may have been dropped.

Learning again gives the same bits on the same kind of processor. On another, rounding can differ,
and a long run amplifies that.
"""

from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from pipeline.errors import UserError

FIELD = "weights_checksum"


def of(weights: np.ndarray, steps: np.ndarray, diverged_at: int) -> int:
    """XXH3-64 of the last checkpoint before any divergence, which all earlier steps shaped."""
    last = -1 if diverged_at < 0 else max(int(np.searchsorted(steps, diverged_at)) - 1, 0)
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(weights[last]).data)


def stored(shard: np.ndarray, rows: Any) -> Any:
    """The checksums in rows of an evaluation shard; 0 if unknown, as where it lacks the field."""
    return shard[FIELD][rows] if FIELD in (shard.dtype.names or ()) else 0


def verify(
    weights: np.ndarray, steps: np.ndarray, diverged_at: int, expected: int, evaluations: Path
) -> None:
    if of(weights, steps, diverged_at) != int(expected):
        raise UserError(
            "weights that were learned again fail the checksum of those that were evaluated, as "
            "can happen on another kind of processor. Use the kind that made these results, or "
            f"delete {evaluations} and run snakemake to compute them here"
        )
