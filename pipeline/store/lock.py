"""One writer at a time for a results folder."""

from pathlib import Path

import filelock

from pipeline.errors import UserError


def lock(results: Path) -> filelock.BaseFileLock:
    """Held until it is released or the process ends, however it ends."""
    try:
        results.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(results / ".lock", thread_local=False)
        held.acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(
            f"another run is writing to {results}; wait for it to end, or stop it"
        ) from None
    except OSError as error:
        raise UserError(f"cannot write to the results folder {results}: {error.strerror}") from None
    return held
