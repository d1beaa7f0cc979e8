import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.core.workers import Crash, Worker
from tests import studies

CALL = Worker.call
"""As it is before conftest.py replaces it."""


def test_calls_run_in_one_other_process_until_a_crash_and_then_in_a_new_one():
    with contextlib.closing(Worker()) as worker:
        first = CALL(worker, os.getpid)
        assert os.getpid() != first == CALL(worker, os.getpid)
        with pytest.raises(Crash, match="ended with SIGKILL"):
            CALL(worker, os.kill, first, 9)
        with pytest.raises(Crash, match="ended with status 3"):
            CALL(worker, os._exit, 3)
        assert CALL(worker, os.getcwd) == os.getcwd()


def test_a_worker_needs_no_main_script():
    program = "from pipeline.core.workers import Worker; print(Worker().call(abs, -3))"
    done = subprocess.run(
        [sys.executable, "-"],
        input=program,
        env=studies.ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("3\n", "")


def test_a_worker_ends_with_a_killed_job():
    Path("job.py").write_text(
        "from pipeline.core.workers import Worker\n"
        "Worker().call(exec, 'import time; print(flush=True); time.sleep(60)')"
    )
    job = subprocess.Popen(
        [sys.executable, "job.py"], env=studies.ENVIRONMENT, stdout=subprocess.PIPE
    )
    assert job.stdout.readline()
    job.kill()
    job.communicate(timeout=30)  # which waits for all that share its output
