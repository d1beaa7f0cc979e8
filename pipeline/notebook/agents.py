"""Trains a notebook's agents: each cell in a worker process, so that one which fails costs no other."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.workers import Failure, Pool
from pipeline.errors import UserError
from pipeline.grid.costs import Costs
from pipeline.learners.base import Learned
from pipeline.notebook import sending
from pipeline.results.in_memory import Runs
from pipeline.results.wording import counted

MOST_LISTED = 5
"""How many failed cells an error names."""


class CellsFailed(UserError):
    """Some of an agent's cells have failed. `runs` is what `pipeline.run` would have returned."""

    def __init__(self, runs: Any, conditions: dict[str, Runs]) -> None:
        self.runs, lines, seen = runs, [], set()
        for label, one in conditions.items():
            for (setting, run), message in one.failures.items():
                number, row = one.grid.locate(setting)
                variant = one.grid.variants[number]
                cell = f"run {run} of {variant.recipe.describe(variant.values[row])}"
                told = "with the same error as above" if message in seen else message
                lines.append(f"{f'{label}: ' * (one is not runs)}{cell} failed: {told}")
                seen.add(message)
        cells = sum(len(one) * len(one.settings) for one in conditions.values())
        summary = (
            f"{len(lines):,} of {counted(cells, 'cell')} failed. This error's `runs` holds the "
            "others, and `debug=True` trains in this process, for a traceback and pdb"
        )
        super().__init__("\n".join([summary, *lines[:MOST_LISTED]]))

    def __reduce__(self) -> Any:
        """Without `runs`, which cannot leave its process."""
        return UserError, self.args


def train(conditions: list[Runs], cores: int, on_progress: Callable[[int], object]) -> None:
    """Fill the conditions, whose cells share the workers. It raises `sending.NotSent` before any does.

    `on_progress` is told how many checkpoints have just been reached.
    """
    wants = [Costs(c.experiment, v).profile.resources for c in conditions for v in c.grid.variants]
    with tempfile.TemporaryDirectory(prefix="offtrace-") as folder:
        path = Path(folder, "experiments.pickle")
        sending.write(path, [one.experiment for one in conditions], conditions[0].held)
        outcomes: dict[tuple[int, int], dict[int, Learned | Failure]] = {}
        with (
            contextlib.closing(Pool(cores, wants)) as pool,
            contextlib.closing(pool.each(_learn, _cells(path, conditions))) as finished,
        ):
            for (number, run, setting), outcome in finished:
                if isinstance(outcome, sending.NotSent):
                    if not outcomes:
                        raise outcome
                    outcome = Failure(str(outcome))  # a file was edited before a worker's restart
                runs = conditions[number]
                outcomes.setdefault((number, run), {})[setting] = outcome
                while len(outcomes.get((number, len(runs)), ())) == len(runs.settings):
                    runs.add_run(outcomes[number, len(runs)])
                runs.interrupted = len(runs) < runs.experiment.runs
                on_progress(len(runs.steps))


def _cells(path: Path, conditions: list[Runs]) -> Iterator[tuple[tuple[int, int, int], tuple]]:
    """Each cell's condition, run and setting, with the arguments of `_learn`."""
    for number, runs in enumerate(conditions):
        experiment = runs.experiment
        for run in range(experiment.runs):
            rows = None if experiment.source.online else runs.generated(run)
            for index, variant in enumerate(runs.grid.variants):
                for values, setting in zip(variant.values, runs.grid.positions[index], strict=True):
                    folder = experiment.folder(variant, values, run)
                    arguments = path, number, runs.label, index, values, run, rows, folder
                    yield (number, run, int(setting)), arguments


def _learn(
    path: Path, number: int, label: str, index: int, values: np.ndarray, run: int, rows: Any,
    folder: Path,
) -> Learned | sending.NotSent:  # fmt: skip
    """In a worker: learn one cell of the variant `index`, in the condition `number`."""
    try:
        experiment = sending.read(path)[number]
    except sending.NotSent as refusal:
        return refusal
    variant = experiment.grids[label].variants[index]
    training = experiment.training(variant, values[None], [run], lambda _: rows)
    return next(experiment.train(variant, dataclasses.replace(training, folder=lambda *_: folder)))
