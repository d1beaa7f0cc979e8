"""python -m benchmarks [GROUP ...]: one Markdown table, from one run. It needs Linux."""

import argparse
import importlib
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

from benchmarks.measuring import Row

GROUPS = (
    "headline", "learning", "online", "prediction", "continuous", "evaluation", "acting",
    "waiting", "studies", "cores",
    "logs", "visitation", "swarm", "networks", "neural", "limits",
)  # fmt: skip


def measure(group: str) -> list[Row]:
    """In a process of its own, on one core."""
    os.environ["BENCHMARK_CORES"] = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    module = importlib.import_module(f"benchmarks.{group}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return list(module.measure())


def rate(per_second: float, unit: str) -> str:
    if unit == "commands":
        return f"{1 / per_second:.3g} s"
    scale, prefix = next(
        pair for pair in ((1e9, " G"), (1e6, " M"), (1e3, " k"), (0, "")) if per_second >= pair[0]
    )
    return f"{float(f'{per_second / (scale or 1):.3g}'):g}{prefix} {unit}/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    print(
        "| Work | offtrace | Baseline | Ratio | Peak MB | The baseline is |\n|---|--:|--:|--:|--:|---|"
    )
    for name in parser.parse_args().groups or GROUPS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for row in process.submit(measure, name).result():
                cells = rate(row.ours, row.unit), rate(row.baseline, row.unit)
                ratio, memory = f"{row.ours / row.baseline:,.2f}", f"{row.megabytes:,.0f}"
                print(
                    "|", " | ".join([row.name, *cells, ratio, memory, row.against]), "|", flush=True
                )
