import functools
import os
import subprocess
import sys
import time
import traceback

import pytest

from pipeline.report import workers
from pipeline.store import lock
from tests import studies

# Other tests have left threads in this process, but these calls touch none of their locks.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def test_calls_run_elsewhere_and_keep_their_order():
    calls = [functools.partial(lambda n: (n, os.getpid()), n) for n in range(5)]
    with workers.started(calls, 2) as waits:
        numbers, processes = zip(*(wait() for wait in waits), strict=True)
    assert numbers == (0, 1, 2, 3, 4) and os.getpid() not in processes


def test_a_failure_has_its_traceback_and_a_lost_worker_loses_nothing():
    def broken():
        raise KeyError("no such thing")

    with workers.started([broken, int], 2) as waits, pytest.raises(KeyError) as caught:
        waits[0]()
    assert traceback.extract_tb(caught.tb)[-1].name == "broken"
    here = os.getpid()
    with workers.started([int, lambda: os.getpid() == here or os._exit(1)], 2) as waits:
        assert [wait() for wait in waits] == [0, True]


def test_workers_let_go_of_the_locks_of_a_killed_job(tmp_path):
    code = (
        "import pathlib, time; from pipeline.report import workers; from pipeline.store import lock\n"
        "with lock.hold(pathlib.Path('held')), workers.started([lambda: time.sleep(60)] * 2, 2):\n"
        "    print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=tmp_path, env=studies.ENVIRONMENT, stdout=subprocess.PIPE
    ) as job:
        job.stdout.readline()
        job.kill()
    began = time.monotonic()
    with lock.hold(tmp_path / "held"):
        assert time.monotonic() - began < 30
