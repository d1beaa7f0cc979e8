"""Signs that a log, though each row of it is sound, is not what learners take it for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.experience.continuity import unmarked_breaks
from pipeline.results.wording import listed
from pipeline.spaces import Space
from pipeline.store import files
from pipeline.store.reader import Store

TOLERATED_SHARE = 0.05
MOST_RUNS, MOST_BYTES = 10, 2**24
"""Rows are looked at in the first runs only, and at the start of each."""


def warnings(store: Store, space: Space) -> Iterator[str]:
    starts = [start_of(store.experience(run)) for run in range(min(store.runs, MOST_RUNS))]
    checksums = [files.promised_checksum(Path(shard)) for shard in store.manifest["experience"]]
    return of_rows(store.config, space, starts, checksums)


def start_of(rows: np.ndarray) -> np.ndarray:
    return rows[: MOST_BYTES // rows.itemsize + 1]


def of_rows(
    config: dict[str, Any], space: Space, starts: list[np.ndarray], checksums: list[str]
) -> Iterator[str]:
    """From the `start_of` each of the first runs, and a checksum of every run's rows."""
    yield from config.get("inventory", {}).get("warnings", [])
    yield from _repeated(checksums)
    yield from _broken(starts)
    yield from _outside(space, starts)


def _repeated(checksums: list[str]) -> Iterator[str]:
    runs: dict[str, list[str]] = {}
    for run, checksum in enumerate(checksums):
        runs.setdefault(checksum, []).append(str(run))
    if twins := [group for group in runs.values() if len(group) > 1]:
        yield (
            f"Runs {listed(twins[0])} learn from the same rows, so they are not independent and "
            "the intervals are too narrow. Give each run a log of its own."
        )


def _broken(starts: list[np.ndarray]) -> Iterator[str]:
    for run, rows in enumerate(starts):
        if len(breaks := unmarked_breaks(rows)):
            yield (
                f"In the log of run {run}, row {breaks[0]:,} does not lead on to the next, yet is "
                f"neither terminated nor truncated ({len(breaks):,} of the first {len(rows):,} "
                "rows are so). Traces and emphasis are wrong unless rows are in order and ends marked."
            )
            return


def _outside(space: Space, starts: list[np.ndarray]) -> Iterator[str]:
    low, high = np.array(space.low), np.array(space.high)
    slack = 1e-4 * np.where(np.isfinite(high - low), high - low, 0)
    for run, rows in enumerate(starts):
        seen = rows["observation"]
        shares = ((seen < low - slack) | (seen > high + slack)).mean(axis=0)
        if shares[worst := shares.argmax()] > TOLERATED_SHARE:
            yield (
                f"In the log of run {run}, observation_{worst} lies outside the environment's range, "
                f"{low[worst]:g} to {high[worst]:g}, in {shares[worst]:.0%} of the rows. Check the "
                "order and the units of the columns."
            )
            return
