"""Stage two: checkpoints of every setting's weights."""

from collections.abc import Iterator

import numpy as np

from pipeline.experience.transitions import Transitions
from pipeline.grid.costs import Costs
from pipeline.grid.experiment import Experiment
from pipeline.grid.jobs import Job
from pipeline.grid.settings import Variant
from pipeline.grid.work import Task
from pipeline.learners.base import Block
from pipeline.learners.checkpoints import Checkpoints
from pipeline.learners.replay import replay
from pipeline.stages.context import Context
from pipeline.store import shards
from pipeline.store.layout import cell_records


def run(context: Context, job: Job) -> None:
    context.each("learn", store_policies, job.tasks)


def store_policies(context: Context, task: Task) -> None:
    variant, values, cells = context.cells(task)
    values, experiment = values[cells.policies.missing], context.experiment
    if len(values):
        folder, key = context.layout.policies(task.label), experiment.policy_key(variant, task.run)
        blocks = learn(experiment, variant, values, task.run, context.experience(task.run))
        shards.write(folder, task.run, key, values, len(values), blocks)


def learn(
    experiment: Experiment, variant: Variant, values: np.ndarray, run: int, experience: np.ndarray
) -> Iterator[np.ndarray]:
    """Rows of a policy shard, one block of lanes at a time."""
    environment, steps = experiment.environment, experiment.checkpoints
    width, shape = Costs(experiment, variant).width, experiment.weights_shape(variant)
    for first in range(0, len(values), width):
        settings = values[first : first + width]
        block = Block(width, environment.actions, environment.space.dimensions, experiment.steps)
        learner = variant.build(settings, environment.space, block)
        rows = cell_records(variant.columns(settings), run, steps, weights=("<f8", shape))
        checkpoints = Checkpoints(block, steps, rows["weights"], rows["diverged_at"])
        replay(learner, Transitions(experience), checkpoints)
        yield rows
