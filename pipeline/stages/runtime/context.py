"""What every stage works with: the experiment, its folder, and the threads that it was granted."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.core import construction
from pipeline.errors import UserError
from pipeline.experiments.settings import Variant
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.survey import Cells, Survey
from pipeline.grid.work import Task
from pipeline.learners.base import Learned
from pipeline.stages.runtime.progress import Progress
from pipeline.store import checksums, files, shards


class Batch(NamedTuple):
    """A unit of work: the settings `values` of one variant, in `runs`. Each run makes one shard."""

    label: str
    variant: Variant
    values: np.ndarray
    runs: range
    seconds: float
    light: bool = False


Piece = TypeVar("Piece", Task, Batch)


class Context:
    def __init__(self, plan: FrozenPlan, name: str, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.experiment = plan.experiment(name)
        self.survey = Survey(self.experiment, plan.results)
        self.layout = self.survey.layout
        self.used: set[Path] = set()
        """The files that this job has written or found, and that later jobs will look for."""
        # Tasks come in order of run, so a few open files are enough to check each only once.
        self.open = functools.lru_cache(maxsize=4 * threads)(files.open_array)

    def refresh(self) -> None:
        """See the shards that other jobs have written since this one began."""
        self.survey = Survey(self.experiment, self.plan.results)

    def experience(self, run: int) -> np.ndarray:
        path = self.survey.experience(run)
        if path is None:
            raise UserError(f"the experience of run {run} has gone; run snakemake again")
        return self.open(path)

    def batch(self, task: Task) -> Batch:
        variant = self.experiment.grids[task.label].variants[task.variant]
        values = variant.values[task.start : task.stop]
        return Batch(task.label, variant, values, task.runs, task.seconds)

    def cells(self, batch: Batch) -> dict[int, Cells]:
        """What is stored of each run."""
        found = self.survey.cells(batch.label, batch.variant, batch.values, batch.runs, batch.light)
        cells = dict(zip(batch.runs, found, strict=True))
        for own in cells.values():
            self.used.update(own.policies.paths, *(one.paths for one in own.returns.values()))
        return cells

    def train(self, batch: Batch, cells: dict[int, Cells], wanted: np.ndarray) -> Iterator[Learned]:
        """Learn the `wanted` settings in the runs of `cells`, checked against any stored returns."""
        experiment, variant = self.experiment, batch.variant
        expected = {run: self._checksums(found)[wanted] for run, found in cells.items()}
        training = experiment.training(variant, batch.values[wanted], list(cells), self.experience)
        for block in experiment.train(variant, training):
            own, expected[block.run] = np.split(expected[block.run], [len(block.weights)])
            for lane in np.flatnonzero(own):
                checksums.verify(
                    block.weights[lane], experiment.checkpoints, block.diverged_at[lane],
                    own[lane], self.layout.evaluations(batch.label),
                )  # fmt: skip
            yield block

    def _checksums(self, cells: Cells) -> np.ndarray:
        expected = np.zeros(len(cells.policies.shard), np.uint64)
        for found in cells.returns.values():
            for path, settings, rows in found.groups():
                expected[settings] = checksums.stored(self.open(path), rows)
        return expected

    def write(
        self,
        folder: Path,
        run: int,
        key: str,
        values: np.ndarray,
        count: int,
        chunks: Iterable[np.ndarray],
    ) -> None:
        path = shards.write(folder, run, key, values, count, chunks)
        self.survey.shards.add(path)
        self.used.add(path)

    def each(
        self,
        title: str,
        perform: Callable[["Context", Piece], None],
        pieces: Sequence[Piece],
        threads: int | None = None,
    ) -> None:
        """Perform the pieces in parallel, with a line of progress every few seconds.

        A failure is raised once the pieces under way have ended. joblib would raise it at once,
        and the exit would cut the other threads off in the middle of their files.
        """
        import joblib

        failures: list[Exception] = []
        users_code = bool(self.experiment.built)
        guarded = construction.refusing_other_files if users_code else contextlib.nullcontext

        def counted(piece: Piece) -> float:
            try:
                if not failures:
                    self.plan.check_current()
                    with guarded():
                        perform(self, piece)
            except Exception as error:
                failures.append(error)
            return piece.seconds

        if pieces:
            runs = f"runs {min(p.runs[0] for p in pieces)} to {max(p.runs[-1] for p in pieces)}"
            title = f"{self.experiment.name}: {title}, {runs}"
            parallel = joblib.Parallel(threads or self.threads, "threading", "generator_unordered")
            with Progress(title, [piece.seconds for piece in pieces]) as progress:
                for seconds in parallel(map(joblib.delayed(counted), pieces)):
                    if not failures:
                        progress.count(seconds)
        if failures:
            raise failures[0]
