"""Experience from files."""

import os
from collections.abc import Callable, Iterator, MutableMapping
from typing import Annotated, Any

import numpy as np
from annotated_types import MinLen

from pipeline import limits
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.formats import csv_log
from pipeline.experience.formats.checks import checked
from pipeline.fingerprint import digest, file_digest


class Log(Source):
    """Recorded transitions, one run per CSV file."""

    name = "log"
    slowness = 60.0

    files: Annotated[list[str], MinLen(1)]

    def lengths(self, memo: MutableMapping[str, Any]) -> list[int] | None:
        lengths = []
        for run, path in enumerate(self.files):
            if not os.path.isfile(path):
                raise UserError(f"there is no file {path!r} (paths start at {os.getcwd()})")
            limits.check("bytes in a log file", os.path.getsize(path))
            environment = self.environment
            key = digest(file_digest(path), self.code, repr(environment.space), environment.actions)
            if key not in memo:
                memo[key] = sum(map(len, self.read(run)))
            lengths.append(memo[key])
        return lengths

    def identity(self, spec: dict[str, Any], seed: int, run: int) -> Any:
        return file_digest(self.files[run])

    def read(self, run: int) -> Iterator[np.ndarray]:
        path, dimensions = self.files[run], self.environment.space.dimensions
        for columns, lines in csv_log.read(path, dimensions):
            yield checked(columns, self.environment, f"{path}, line", lines)

    def rows(self, seed: int, run: int, steps: int) -> Iterator[np.ndarray]:
        for rows in self.read(run):
            yield rows[:steps]
            steps -= len(rows)
            if steps <= 0:
                return

    def why_no_states(self) -> str | None:
        if self.environment.restorable:
            return None
        return f"{self.environment.name} cannot be set to a logged observation"

    def states(
        self, count: int, rng: np.random.Generator, logged: Callable[[], np.ndarray]
    ) -> np.ndarray:
        observations = logged()["observation"]
        picked = observations[rng.integers(len(observations), size=count)]
        return np.array([self.environment.restore(observation) for observation in picked])
