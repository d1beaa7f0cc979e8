"""Rough time, and size, of an experiment's work. They shape shards and jobs, never results."""

import math

from pipeline.experience.transitions import row_dtype
from pipeline.experiments.base import Experiment, Fidelity
from pipeline.experiments.settings import Variant
from pipeline.learners.base import most_steps

BUFFER_BYTES = 2**25
"""The most that one thread holds of weights, and of returns, unless one cell is larger."""


def experience_seconds(experiment: Experiment) -> float:
    source = experiment.source
    return experiment.steps * 50e-9 * source.slowness * source.environment.slowness


def experience_bytes(experiment: Experiment) -> int:
    return experiment.steps * row_dtype(experiment.source.environment).itemsize


class Costs:
    """Seconds and bytes are for one cell of a variant."""

    def __init__(self, experiment: Experiment, variant: Variant) -> None:
        source, checkpoints = experiment.source, experiment.checkpoints
        self.settings, self.alone = variant.count, variant.learner.own_process
        self.profile = variant.learner.profile(variant.recipe, variant.count, source, checkpoints)
        steps = most_steps(experiment.steps, experiment.config["episodes"], source.environment)
        self.profile = self.profile._replace(
            seconds=self.profile.seconds * (steps / experiment.steps)
        )
        self.objectives = experiment.objectives_for(variant, source=source).values()
        self.parameter_bytes = sum(c.nbytes for c in variant.columns(variant.values[:1]).values())
        family = variant.family(source.environment)
        weights = family.itemsize * math.prod(family.shape) * variant.learner.stores_weights
        self.weights_bytes = self.parameter_bytes + len(checkpoints) * (weights + 8) + 24

    def returns_bytes(self, fidelity: Fidelity) -> int:
        each = (min(o.samples, fidelity.samples) + len(o.diagnostics) + 1 for o in self.objectives)
        return sum(self.parameter_bytes + 8 * (len(fidelity.checkpoints) * n + 3) for n in each)

    def evaluate_seconds(self, fidelity: Fidelity) -> float:
        each = (o.seconds() * min(1, fidelity.samples / o.samples) for o in self.objectives)
        return len(fidelity.checkpoints) * sum(each)

    def settings_per_shard(self, seconds: float, fidelity: Fidelity) -> int:
        """Whole blocks of lanes, for about a second's work at `seconds` a cell."""
        if self.alone:
            return 1
        most = min(
            1 / seconds,
            2**30 / self.weights_bytes,
            BUFFER_BYTES / (self.returns_bytes(fidelity) or 1),
        )
        return max(int(min(most, 512)) // self.profile.settings, 1) * self.profile.settings
