"""Runs one job: python -m pipeline.stages PLAN_FOLDER JOB THREADS"""

import gc
import signal
import sys
from pathlib import Path

from pipeline.stages.job import reporting_mistakes, run_job

# Every write is atomic, so there is nothing to finish, and threads in kernels would delay it.
signal.signal(signal.SIGINT, signal.SIG_DFL)
# Most of a short job is imports. Collections during them, and at the exit, would find nothing.
gc.set_threshold(200_000)
with reporting_mistakes():
    run_job(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
gc.freeze()
