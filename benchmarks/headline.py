"""The whole `snakemake learn` and `snakemake evaluate` commands, by the wall clock, beside the peers."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pipeline
from benchmarks import commands
from benchmarks.commands import Cost
from benchmarks.measuring import Row

PEERS_GRID = {
    "alpha_actor": {"powers_of_two": [-9, -2]},
    "alpha_critic": {"powers_of_two": [-8, -5]},
    "alpha_emphasis": [2**-5, 2**-9],
    "lambda": [1 - 2**-k for k in range(6)],
}
ODD_GRID = PEERS_GRID | {
    "alpha_actor": {"powers_of_two": [-9, -3]},
    "alpha_critic": {"powers_of_two": [-8, -4]},
    "lambda": [0, 0.6, 0.8, 0.9, 0.97],
}


def section(grid: dict[str, Any], runs: int) -> dict[str, Any]:
    learner = {"name": "ace", "critic": "tdrc", "emphasis": "direct", "gamma": 0.95} | grid
    sizes = {
        "runs": runs,
        "steps": 100_000,
        "checkpoint_every": 5000,
        "evaluation": {"episodes": 50},
    }
    return commands.CAR | sizes | {"learners": {"ace": learner}}


def stages(study: dict[str, Any], cores: int) -> dict[str, Cost]:
    """The better of two goes, each on new results."""
    goes = []
    for _ in range(2):
        shutil.rmtree("results", ignore_errors=True)
        goes.append(
            {s: commands.snakemake(s, study, cores) for s in ("generate", "learn", "evaluate")}
        )
    return {stage: min(go[stage] for go in goes) for stage in goes[0]}


def single_precision(peers: dict[str, dict[str, float]]) -> Iterator[Row]:
    cost = stages(section(PEERS_GRID, 16) | {"precision": "single"}, cores=1)["learn"]
    rate = pipeline.load("results/study")["ace"].ran.sum() * 100_000 / cost.wall
    for kind, bits in ("learn", 64), ("single", 32):
        peer = peers[kind]["plain_numba"], f"`peers/plain_numba.py` in float{bits}"
        yield Row("`snakemake learn` in single precision", "steps", rate, *peer, cost.megabytes)


def measure() -> Iterator[Row]:
    commands.run(Path(__file__).with_name("peers") / "run.py")
    peers = json.loads(Path("output.txt").read_text().splitlines()[-1])
    commands.snakemake("evaluate", section(PEERS_GRID, 1))  # compiles
    yield from single_precision(peers)
    for grid, runs in ((PEERS_GRID, 16), (ODD_GRID, 17), (PEERS_GRID, 48)):
        one = stages(section(grid, runs), cores=1)
        ace = pipeline.load("results/study")["ace"]
        # Every step of mountain car costs 1.
        steps = {"learn": ace.ran.sum() * 100_000, "evaluate": -ace.returns("episodic").sum()}
        two = stages(section(grid, runs), cores=2) if grid is PEERS_GRID else {}
        for stage, count in steps.items():
            name, cost = f"`snakemake {stage}`, {len(ace.ran)} settings x {runs} runs", one[stage]
            ranked = sorted(peers[stage], key=peers[stage].get, reverse=True)
            for peer in ranked if runs == 16 else ranked[:1]:
                yield Row(
                    name,
                    "steps",
                    count / cost.wall,
                    peers[stage][peer],
                    f"`peers/{peer}.py`",
                    cost.megabytes,
                )
            if two:
                rates = count / two[stage].wall, count / cost.wall
                yield Row(
                    "The same on two cores", "steps", *rates, "one core", two[stage].megabytes
                )
