import contextlib
import time

import pytest

from pipeline.kernels.compiled import WATCHERS
from pipeline.stages.runtime import job, progress


def test_the_time_left_ignores_compiling(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.Progress("learn", [1.0] * 10) as work:
        for task in range(4):
            if task in (0, 2):
                with progress.compiling("one"), progress.compiling("in another thread"):
                    now[0] += 100
            now[0] += 2
            work.count(1.0)
        assert work._estimate() == "40%, about 12.0 s left"


@pytest.mark.parametrize("compiles", [False, True])
def test_the_innermost_activity_breaks_a_silence(monkeypatch, capfd, compiles):
    assert job.compiling in WATCHERS
    monkeypatch.setattr(progress, "EVERY_SECONDS", 0.05)
    lines, deadline = [], time.monotonic() + 30
    compiling = progress.compiling if compiles else contextlib.nullcontext
    with progress.Activity("job"), progress.Progress("learn", [1.0]), compiling("kernel"):
        while len(lines) < 5 and time.monotonic() < deadline:
            time.sleep(0.05)
            lines += capfd.readouterr().err.splitlines()
    lines = lines[lines.index("learn: started") :]
    assert lines[-1].startswith("learn: still compiling" if compiles else "learn: 0% after")
    assert lines.count("learn: compiling, which later runs are spared") == compiles
