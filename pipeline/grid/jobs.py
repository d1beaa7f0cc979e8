"""A job: some tasks, the jobs that they wait for, and the resources that they need."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from pipeline.grid.work import Task

JOB_BYTES = 10**9
REPEATS = r"(.+)\1{19,}$"
"""Snakemake takes a wildcard that ends like this for a cycle."""


@dataclass
class Job:
    rule: str
    experiment: str
    after: list[str]
    """The names of the jobs that it waits for."""
    tasks: list[Task] = field(default_factory=list)
    threads: int = 1
    memory: int = JOB_BYTES
    seconds: float = 60
    gpus: int = 0
    afresh: bool = False
    """Whether a report draws even the figures whose inputs have not changed."""

    @property
    def minutes(self) -> int:
        """A time limit with room for compiling, and for a node ten times slower."""
        return math.ceil(10 + 10 * self.seconds / 60)

    def marker(self, folder: Path, name: str) -> Path:
        """The file that tells Snakemake that the job is done. Its suffix is only for display."""
        plain = re.sub(r"[^\w-]", "_", self.experiment)[:60]
        return folder / f"{name}.{re.sub(REPEATS, '_', plain)}"
