"""Compiles a kernel ahead of the jobs that need it, by doing a few steps of their work in memory.

A process compiles one kernel at a time, so on many cores each kernel gets a job of its own.
"""

import contextlib

import numpy as np

from pipeline.config.experiment import Depth, Experiment
from pipeline.experience.transitions import row_dtype
from pipeline.grid import compiling
from pipeline.grid.jobs import Job
from pipeline.results.scoring import Policies, Scorecard
from pipeline.stages.runtime.context import Context

STEPS = 2


def run(context: Context, job: Job) -> None:
    (task,), whole = job.tasks, context.experiment
    batch, config = context.batch(task), {"steps": STEPS, "checkpoint_every": STEPS}
    variant, values = batch.variant, batch.values
    short = Experiment(whole.name, whole.seed, whole.config | config)
    environment = short.source.environment
    rows = np.zeros(STEPS, row_dtype(environment))
    rows["behaviour_probability"], rows.flags.writeable = 1, False
    # These rows are made up, so only the real work can tell whether a failure is one.
    with contextlib.suppress(Exception):
        if job.objective:
            objective = short.objectives_for(variant, 0, lambda _: rows)[job.objective]
            weights, first = np.zeros((1, 2, *variant.family(environment).shape)), np.arange(1)
            card = Scorecard(short, variant, values[:1], first == 0, objective, Depth([0], 2**62))
            card.score(Policies(first, weights, first - 1, first))
        else:
            training = short.training(variant, values, batch.runs, lambda _: rows)
            next(variant.learner.train(training))
        record = compiling.record(whole, task, job.objective)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
