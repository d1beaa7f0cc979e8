"""Runs one job: python -m pipeline.stages PLAN_FOLDER JOB THREADS"""

import fcntl
import gc
import os
import signal
import sys
import threading
from pathlib import Path

from pipeline.stages.runtime import relay
from pipeline.store import lock


def end_with(alive: Path) -> None:
    """A job must not go on writing after its run was killed."""
    lock.hold(alive, fcntl.LOCK_SH)
    os._exit(1)


def main(folder: Path, name: str, threads: int) -> None:
    from pipeline.stages.runtime.job import reporting_mistakes, run_job

    if (alive := folder / lock.ALIVE).exists():
        threading.Thread(target=end_with, args=[alive], daemon=True).start()
    with reporting_mistakes():
        run_job(folder, name, threads)


# Every write is atomic, so there is nothing to finish, and threads in kernels would delay it.
signal.signal(signal.SIGINT, signal.SIG_DFL)
# Most of a short job is imports. Collections during them, and at the exit, would find nothing.
gc.set_threshold(200_000)
if not relay.collect(Path(sys.argv[1]), sys.argv[2]):
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
gc.freeze()
