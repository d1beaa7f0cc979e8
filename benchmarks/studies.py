"""What growing, racing and ten times the steps cost, in CPU time of the whole command."""

import shutil
from collections.abc import Iterator

import pipeline
from benchmarks import commands
from benchmarks.commands import CAR, Cost
from benchmarks.measuring import Row

ACE = {
    "name": "ace",
    "emphasis": "direct",
    "gamma": 0.95,
    "alpha_actor": {"powers_of_two": [-13, 0]},
    "alpha_critic": {"powers_of_two": [-5, -1]},
    "alpha_emphasis": {"powers_of_two": [-7, -3]},
    "lambda": [0, 0.5],
}
STUDY = CAR | {"runs": 30, "steps": 100_000, "checkpoint_every": 5000, "learners": {"ace": ACE}}


def row(name: str, ours: Cost, baseline: Cost, against: str) -> Row:
    return Row(name, "commands", 1 / ours.cpu, 1 / baseline.cpu, against, ours.megabytes)


def measure() -> Iterator[Row]:
    commands.snakemake("all", STUDY | {"runs": 2, "steps": 100, "search": "race"}, 2, "compiling")
    grid = commands.snakemake("all", STUDY, 2, "grid")
    race = commands.snakemake("all", STUDY | {"search": "race"}, 2, "race")
    means = [pipeline.load(f"{name}/study").summary()["mean"].item() for name in ("race", "grid")]
    yield row(
        f"Racing 700 settings x 30 runs; its winner scores {means[0]:.1f}",
        race,
        grid,
        f"the grid; {means[1]:.1f}",
    )
    shutil.rmtree("grid")

    first, grown = (
        commands.snakemake(
            "all",
            STUDY
            | {"runs": 16, "learners": {"ace": ACE | {"alpha_actor": {"powers_of_two": [low, 0]}}}},
            2,
        )
        for low in (-14, -15)
    )
    yield row("Adding a 16th step size to 750 settings x 16 runs", grown, first, "the first run")

    few = STUDY | {"runs": 1, "checkpoint_every": None}
    short, long = (
        commands.snakemake("learn", few | {"steps": n}, 1, f"steps{n}")
        for n in (300_000, 3_000_000)
    )
    yield row("Learning 700 settings for 3 M steps", long, short, "a tenth of the steps")
