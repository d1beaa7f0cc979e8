"""Whole commands, timed from outside."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
CAR = {
    "environment": "mountain_car",
    "features": {"name": "tile_coding", "tiles": [4, 4], "tilings": 8},
}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak resident memory of the largest process, mapped files included."""


def run(*arguments: Any, cores: int = 1, **variables: str) -> Cost:
    """`python ARGUMENTS`, pinned to this many cores."""
    allowed = set(map(int, os.environ["BENCHMARK_CORES"].split(",")[:cores]))
    with open("output.txt", "w") as output:
        began = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=output,
            stderr=output,
            env=os.environ | {"PYTHONPATH": str(ROOT)} | variables,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - began, status
    if status:
        raise RuntimeError(Path("output.txt").read_text())
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def snakemake(
    target: str, section: dict[str, Any], cores: int = 1, results: str = "results"
) -> Cost:
    Path("grid.yaml").write_text(
        json.dumps({"results": results, "experiments": {"study": section}})
    )
    options = "--snakefile", ROOT / "Snakefile", "--configfile", "grid.yaml"
    return run("-m", "snakemake", target, "--cores", cores, *options, cores=cores)
