"""Stage one: a file of transitions for each run."""

from collections.abc import Iterator

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.jobs import Job
from pipeline.grid.survey import notes_key
from pipeline.grid.work import Task
from pipeline.stages.runtime.context import Context
from pipeline.store.shards import NO_PARAMETERS


def run(context: Context, job: Job) -> None:
    threads = 1 if context.experiment.source.uses_workers else context.threads
    context.each("generate", generate, job.tasks, threads)


def generate(context: Context, task: Task) -> None:
    experiment, layout, run = context.experiment, context.layout, task.run
    source, key = experiment.new_source(), experiment.inputs["experience"][run]
    source.workers = context.threads

    def chunks() -> Iterator[np.ndarray]:
        yield from source.rows(experiment.seed, run, experiment.steps)
        if experiment.experience_key(run) != key:
            raise UserError(f"the log of run {run} changed during this run; run snakemake again")

    if not context.survey.generated(run):
        context.write(layout.experience, run, key, NO_PARAMETERS, experiment.length(run), chunks())
        if source.keeps_notes:
            notes, key = source.notes(), notes_key(experiment, run)
            context.write(layout.notes, run, key, NO_PARAMETERS, len(notes), [notes])
    context.used.update(filter(None, [context.survey.experience(run), context.survey.notes(run)]))
