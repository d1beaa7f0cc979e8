"""Rough time, and exact size, of a variant's cells. They shape shards and jobs, never results."""

import math

from pipeline.experience.transitions import transition_dtype
from pipeline.grid.experiment import Experiment
from pipeline.grid.settings import Variant
from pipeline.objectives.base import Objective

BUFFER_BYTES = 2**27
"""The most that one thread holds in weights or returns at a time, unless one cell is larger."""


def experience_seconds(experiment: Experiment) -> float:
    slowness = experiment.source().slowness * experiment.environment.slowness
    return experiment.steps * 50e-9 * slowness


def experience_bytes(experiment: Experiment) -> int:
    return experiment.steps * transition_dtype(experiment.environment.space.dimensions).itemsize


class Costs:
    """Seconds and bytes are per cell."""

    def __init__(self, experiment: Experiment, variant: Variant) -> None:
        environment = experiment.environment
        features = variant.features(environment.space)
        checkpoints, *shape = experiment.weights_shape(variant)
        samples = sum(Objective.create(spec).samples for spec in experiment.objectives.values())
        parameters = sum(column.nbytes for column in variant.columns(variant.values[:1]).values())
        overhead = parameters + 8 * (checkpoints + 4)
        self.weights_bytes = 8 * checkpoints * math.prod(shape) + overhead
        self.returns_bytes = 8 * checkpoints * samples
        self.returns_bytes += len(experiment.objectives) * (overhead + 8 * checkpoints)

        # A lane needs its checkpoints, and about five vectors the size of the actor's.
        lane_bytes = self.weights_bytes + 5 * 8 * math.prod(shape)
        fitting = [n for n in (16, 4) if variant.count > 1 and n * lane_bytes <= BUFFER_BYTES]
        self.width = max(fitting, default=1)
        self.memory = self.width * lane_bytes

        slowness = math.prod(owner.slowness for owner in variant.classes.values())
        block_step = 70e-9 + 3.3e-9 * features.active * (environment.actions + 3)
        self.learn_seconds = (
            experiment.steps * block_step * slowness / min(self.width, variant.count)
        )
        steps = sum(
            spec.get("episodes", 1) * min(spec.get("max_steps", 1), environment.horizon)
            for spec in experiment.objectives.values()
        )
        tabulated = 0 < features.cells < 50_000
        step = 2e-9 if tabulated else 20e-9 + 2e-9 * features.active * environment.actions
        self.evaluate_seconds = checkpoints * steps * step * environment.slowness

    def settings_per_shard(self, seconds: float) -> int:
        """Whole blocks of lanes, for about a second's work at `seconds` a cell."""
        most = min(
            512, 1 / seconds, 2**30 / self.weights_bytes, BUFFER_BYTES / 2 / self.returns_bytes
        )
        return max(int(most) // self.width, 1) * self.width
