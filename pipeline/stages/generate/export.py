"""experience.npy: the transitions of all runs, as one array (runs, steps)."""

import numpy as np

from pipeline.experience.formats.array_log import PADDING
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.work import Task
from pipeline.stages.runtime.context import Context
from pipeline.store import dense


def run(context: Context, job: Job) -> None:
    experiment, layout, dtype = context.experiment, context.layout, context.experience(0).dtype
    path, most = layout.all_experience, max(BUFFER_BYTES // dtype.itemsize, 1)
    shape, inputs = (experiment.runs, experiment.steps), context.survey.inputs(path)
    with dense.writing(layout, path, dtype, shape, inputs) as write:

        def copy(context: Context, task: Task) -> None:
            shard = context.experience(task.run).filename  # type: ignore[attr-defined]
            for first in range(experiment.length(task.run), experiment.steps, most):
                padding = np.zeros((1, min(most, experiment.steps - first)), dtype)
                padding["action"], padding["reward"] = PADDING, np.nan
                write(padding, [task.run], first)
            for first in range(0, experiment.length(task.run), most):
                # Mapped anew for each piece, so that what has been read leaves memory.
                write(np.load(shard, "r")[None, first : first + most], [task.run], first)

        context.each(path.name, copy, [Task(run, 1, 0) for run in range(experiment.runs)])
