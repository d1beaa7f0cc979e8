"""One run at a time in a results folder. Locks end with their process, however it ends."""

import fcntl
import time
from pathlib import Path
from typing import BinaryIO

from pipeline.errors import UserError

PATIENCE_SECONDS = 20
"""How long the jobs of a killed run get to finish the shards that they have begun."""
ALIVE = "alive.lock"
"""In the plan's folder. A local run holds it, and its jobs end as soon as it does not."""


def hold(path: Path, mode: int = fcntl.LOCK_EX) -> BinaryIO:
    """Lock a file until the result is closed. Unlike filelock, this has a shared mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = open(path, "a+b")  # noqa: SIM115
    try:
        fcntl.flock(file, mode)
    except OSError:
        file.close()
        raise
    return file


def lock(results: Path) -> BinaryIO:
    """The exclusive lock for running in a results folder, or cleaning it."""
    try:
        return hold(results / ".offtrace-run.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(
            f"another run is writing to {results}; wait for it to end, or stop it"
        ) from None
    except OSError as error:
        raise UserError(f"cannot write to the results folder {results}: {error.strerror}") from None


def as_job(results: Path) -> BinaryIO:
    """The shared lock that every job holds, since a job on a cluster can outlive its run."""
    return hold(results / ".offtrace-jobs.lock", fcntl.LOCK_SH)


def without_jobs(results: Path) -> BinaryIO:
    """Wait until no job is left, and keep others from starting."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return hold(results / ".offtrace-jobs.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise UserError(
                    f"a job of an earlier run is still writing to {results}; wait for it to end, "
                    "or cancel it"
                ) from None
            time.sleep(0.05)


def turn(folder: Path) -> BinaryIO:
    """Wait for the lock on a folder's files with fixed names, such as the manifest."""
    return hold(folder / ".offtrace.lock")
