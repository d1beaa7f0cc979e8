"""Rows of an evaluation shard, filled from weights."""

from typing import NamedTuple

import numpy as np
import xxhash

from pipeline.grid.experiment import Depth, Experiment
from pipeline.grid.settings import Variant
from pipeline.objectives.base import Objective
from pipeline.store.layout import cell_records


class Policies(NamedTuple):
    """The cells of `settings` are the `rows` of the two arrays."""

    settings: np.ndarray
    weights: np.ndarray
    diverged_at: np.ndarray
    rows: np.ndarray


class Scorecard:
    """One objective, on one run of the `wanted` ones among some settings."""

    def __init__(
        self,
        experiment: Experiment,
        variant: Variant,
        values: np.ndarray,
        wanted: np.ndarray,
        objective: Objective,
        depth: Depth,
    ) -> None:
        self.objective, self.wanted, self.checkpoints = objective, wanted, depth.checkpoints
        self.steps = steps = experiment.checkpoints[depth.checkpoints]
        self.samples = min(objective.samples, depth.samples)
        fields = dict.fromkeys(objective.diagnostics, ("<f8", steps.shape))
        fields["returns"] = ("<f8", (len(steps), self.samples))
        self.rows = cell_records(
            variant.columns(values[wanted]), objective.trial.run, steps, **fields
        )
        for name in fields:
            self.rows[name] = np.nan

    def score(self, policies: Policies) -> None:
        own = self.wanted[policies.settings]
        sources, targets = policies.rows[own], (self.wanted.cumsum() - 1)[policies.settings[own]]
        self.rows["diverged_at"][targets] = diverged_at = policies.diverged_at[sources]
        for column, (checkpoint, step) in enumerate(
            zip(self.checkpoints, self.steps.tolist(), strict=True)
        ):
            sound = (diverged_at < 0) | (diverged_at > step)
            if sound.any():
                weights = np.ascontiguousarray(policies.weights[sources[sound], checkpoint])
                distinct, twin = _distinct(weights)
                scores = self.objective.evaluate(distinct, step, self.samples)
                for name, values in (scores.diagnostics | {"returns": scores.returns}).items():
                    self.rows[name][targets[sound], column] = values[twin]


def _distinct(weights: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Equal policies, such as all those of step 0, meet the same draws and so are scored once."""
    numbers: dict[bytes, int] = {}
    twin = [numbers.setdefault(xxhash.xxh3_128_digest(one.data), len(numbers)) for one in weights]
    if len(numbers) < len(weights):
        weights = weights[np.unique(twin, return_index=True)[1]]
    return weights, twin
