"""The waits of an edit-and-run loop, by the wall clock on two cores."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks import commands
from benchmarks.commands import CAR, Cost
from benchmarks.measuring import Row

ACE = {"name": "ace", "gamma": 0.95, "alpha_actor": 0.01, "alpha_critic": 0.1}


def row(name: str, ours: Cost, baseline: Cost, against: str) -> Row:
    return Row(name, "commands", 1 / ours.wall, 1 / baseline.wall, against, ours.megabytes)


def against_earlier(checkout: Path) -> Row:
    """The default config of another version's checkout, run by each version with its kernels compiled."""

    def warm(root: Path) -> Cost:
        options = "--snakefile", root / "Snakefile", "--configfile", checkout / "config/grid.yaml"
        costs = []
        for _ in range(3):
            arguments = "-m", "snakemake", "--cores", 2, *options, "--config", "results=compared"
            costs.append(commands.run("-P", *arguments, cores=2, PYTHONPATH=str(root)))
            shutil.rmtree("compared")
        return min(costs)

    name = "An earlier version's default config, compiled"
    return row(name, warm(commands.ROOT), warm(checkout), "that version")


def measure() -> Iterator[Row]:
    def python(code: str) -> Cost:
        return min(commands.run("-c", code, cores=2) for _ in range(3))

    def default(**variables: str) -> Cost:
        return commands.run("-m", "snakemake", "--cores", 2, cores=2, **variables)

    Path("empty.smk").write_text("rule all:\n    shell: 'true'\n")
    empty = min(
        commands.run("-m", "snakemake", "--cores", 2, "-s", "empty.smk", cores=2) for _ in range(3)
    )
    numpy, nothing = python("import numpy"), "Snakemake with one empty job"
    yield row("`import pipeline`", python("import pipeline"), numpy, "`import numpy`")

    commands.run("-m", "pipeline.cli", "init", ".")
    cache = {"OFFTRACE_CACHE": str(Path("cache").absolute())}
    cold = default(**cache)
    shutil.rmtree("results")
    yield row("The default study, compiling included", cold, default(**cache), "the same, compiled")
    yield row(
        "The default study with nothing to do",
        min(default(**cache) for _ in range(3)),
        empty,
        nothing,
    )
    if earlier := os.environ.get("BENCHMARK_EARLIER"):
        yield against_earlier(Path(earlier))
    shutil.rmtree("results/mountain_car/report")
    yield row("The report on its mountain car alone", default(**cache), empty, nothing)
    reading = "import pipeline; pipeline.load('results/mountain_car')['offpac'].returns('episodic').mean()"
    plain = "import numpy; numpy.load('results/mountain_car/performance/offpac.npy', 'r')['episodic'].mean()"
    yield row(
        "Start Python, load a study and average its returns",
        python(reading),
        python(plain),
        "`np.load`, unchecked",
    )

    tiny = CAR | {"runs": 1, "steps": 10_000, "learners": {"ace": ACE}}
    cost = min(commands.snakemake("all", tiny, 2, f"tiny{n}") for n in range(3))
    yield row("One setting and one run, all four stages", cost, empty, nothing)

    sweep = {"powers_of_two": [-29, 0]}
    huge = ACE | {
        "alpha_actor": sweep,
        "alpha_critic": sweep,
        "lambda": [n / 100 for n in range(100)],
    }
    cost = commands.snakemake(
        "--dry-run", tiny | {"runs": 100, "steps": 100_000, "learners": {"ace": huge}}, 2
    )
    yield row("A dry run of 90,000 settings x 100 runs", cost, empty, nothing)
