import subprocess
import sys
from pathlib import Path

import numba
import numpy as np

from pipeline.core import fingerprint
from pipeline.kernels.compiled import kernel
from tests.studies import ENVIRONMENT

PROGRAM = """
import numba
from pipeline.kernels.compiled import Struct, compiled, kernel

@numba.njit("int64(int64)")
def allocating(n):
    return len([0] * n)

@compiled
def announce(x):
    print("got", x)

class Part(Struct):
    def work(self, n):
        announce(allocating((0, n)[1:][0]) / 2)

@kernel
def enter(part):
    part.work(3)

enter(Part())
"""


def run(program=PROGRAM, cache="cache"):
    Path("program.py").write_text(program)
    return subprocess.check_output(
        [sys.executable, "program.py"],
        env=ENVIRONMENT | {"OFFTRACE_CACHE": cache},
        text=True,
        timeout=100,
    )


def stamps():
    files = [*Path("cache").rglob("*.kernel"), *Path("cache").rglob("*.function")]
    return {(path.name, path.stat().st_ino) for path in files}


def test_code_is_compiled_once_and_an_edit_or_damage_redoes_only_what_it_touches():
    def compiled_by(program, output):
        before = stamps()
        assert run(program) == output
        return sorted(name.rpartition("_")[0] for name, _ in stamps() - before)

    assert compiled_by(PROGRAM, "got 1.5\n") == ["announce", "enter", "enter", "work"]
    assert compiled_by(PROGRAM, "got 1.5\n") == []
    edited = PROGRAM.replace("/ 2", "/ 4")
    assert compiled_by(edited, "got 0.75\n") == ["enter", "enter", "work"]
    for path in [*Path("cache").rglob("*.kernel"), *Path("cache").rglob("announce*")]:
        content = bytearray(path.read_bytes())
        content[len(content) // 3] ^= 0xFF
        path.write_bytes(content)
    assert compiled_by(edited, "got 0.75\n") == ["announce", "enter", "enter", "work"]


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("file").touch()  # unlike permissions, this stops root too
    assert run(cache="file/cache") == "got 1.5\n"


TABLE = np.full(200_000, 3.0)


@numba.njit
def helper(at):
    return TABLE[at]


@kernel
def look_up(at):
    return TABLE[at], helper(at)


def test_code_that_is_reused_does_not_read_a_large_array_that_was_replaced(monkeypatch):
    """A notebook's cell makes an equal array when it is run again, and frees the first."""
    assert look_up(5) == (3, 3)
    replaced = TABLE
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    replaced[:] = 7.0
    fingerprint.refresh()
    assert look_up(5) == (3, 3)
