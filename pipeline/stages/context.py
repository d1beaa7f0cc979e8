"""What every stage works with: the experiment, its folder, and the threads that it was granted."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.plan import FrozenPlan
from pipeline.grid.settings import Variant
from pipeline.grid.survey import Cells, Survey
from pipeline.grid.work import Task
from pipeline.stages.progress import Progress
from pipeline.store import files


class Context:
    def __init__(self, plan: FrozenPlan, name: str, threads: int) -> None:
        self.plan, self.threads = plan, threads
        self.experiment = plan.experiment(name)
        self.survey = Survey(self.experiment, plan.results)
        self.layout = self.survey.layout
        # Tasks come in order of run, so a few open files are enough to check each only once.
        self.open = functools.lru_cache(maxsize=4 * threads)(files.open_array)

    def experience(self, run: int) -> np.ndarray:
        path = self.survey.experience(run)
        if path is None:
            raise UserError(f"the experience of run {run} has gone; run snakemake again")
        return self.open(path)

    def cells(self, task: Task) -> tuple[Variant, np.ndarray, Cells]:
        """The task's variant, its settings, and what is stored of them."""
        variant = self.experiment.grids[task.label].variants[task.variant]
        values, runs = variant.values[task.start : task.stop], range(task.run, task.run + 1)
        return variant, values, next(self.survey.cells(task.label, variant, values, runs))

    def each(
        self, stage: str, perform: Callable[["Context", Task], None], tasks: Sequence[Task]
    ) -> None:
        """Perform the tasks in parallel, with a line of progress every few seconds."""
        import joblib

        def counted(task: Task) -> Task:
            self.plan.check_current()
            perform(self, task)
            return task

        parallel = joblib.Parallel(
            self.threads, backend="threading", return_as="generator_unordered"
        )
        progress = Progress(f"{self.experiment.name}: {stage}", tasks)
        for task in parallel(map(joblib.delayed(counted), tasks)):
            progress.count(task)
