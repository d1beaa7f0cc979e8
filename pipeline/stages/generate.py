"""Stage one: a file of transitions for each run."""

from collections.abc import Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.jobs import Job
from pipeline.grid.work import Task
from pipeline.stages.context import Context
from pipeline.store import shards


def run(context: Context, job: Job) -> None:
    context.each("generate", generate, job.tasks)


def generate(context: Context, task: Task) -> None:
    experiment, run = context.experiment, task.run
    source, key = experiment.source(), experiment.experience_keys[run]

    def chunks() -> Iterator[np.ndarray]:
        yield from source.rows(experiment.seed, run, experiment.steps)
        if experiment.experience_key(source, run) != key:
            raise UserError(f"the log of run {run} changed during this run; run snakemake again")

    if context.survey.experience(run) is None:
        folder = context.layout.experience
        shards.write(folder, run, key, shards.NO_PARAMETERS, experiment.steps, chunks())
