import subprocess
import sys
from pathlib import Path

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
        announce(allocating(n) / 2)

@kernel
def enter(part):
    part.work(3)

enter(Part())
"""


def test_a_part_can_print_and_call_numba_when_compiled_and_when_loaded():
    Path("program.py").write_text(PROGRAM)
    for _ in range(2):
        output = subprocess.check_output(
            [sys.executable, "program.py"],
            env=ENVIRONMENT | {"OFFTRACE_CACHE": "cache"},
            text=True,
            timeout=120,
        )
        assert output == "got 1.5\n"
    assert len(list(Path("cache").rglob("*.kernel"))) == 1
