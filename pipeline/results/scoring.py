"""Rows of an evaluation shard, filled from weights."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import xxhash

from pipeline.errors import UserError
from pipeline.experiments.base import Experiment, Fidelity
from pipeline.experiments.settings import Variant
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.learners.base import Curves, Learned
from pipeline.objectives.base import Objective, score_weights
from pipeline.store import checksums
from pipeline.store.layout import cell_records

LARGE_BYTES = 2**17
"""Copying or comparing a policy of this size would cost as much as its episodes."""


class Policies(NamedTuple):
    """Checkpoints to score: setting `settings[i]` is row `rows[i]` of `weights` and `diverged_at`."""

    settings: np.ndarray
    weights: np.ndarray
    diverged_at: np.ndarray
    rows: np.ndarray
    curves: Curves = {}
    """The scores that the learner yielded itself, indexed as `weights` is."""
    statistics: np.ndarray | None = None
    """The running statistics of observations, if wrappers keep any, indexed likewise."""


def batches(blocks: Iterable[Learned], settings: np.ndarray) -> Iterator[Policies]:
    """Small blocks joined, since each evaluation has a fixed cost. They hold `settings`, in order."""
    held: list[Learned] = []
    for block in blocks:
        held.append(block)
        count = sum(len(one.weights) for one in held)
        if count == len(settings) or count * block.weights[0].nbytes >= BUFFER_BYTES // 2:
            weights = np.concatenate([one.weights for one in held]) if held[1:] else block.weights
            curves = {n: np.concatenate([one.curves[n] for one in held]) for n in block.curves}
            statistics = _joined([one.statistics for one in held])
            diverged_at, held = np.concatenate([one.diverged_at for one in held]), []
            yield Policies(
                settings[:count], weights, diverged_at, np.arange(count), curves, statistics
            )
            settings = settings[count:]


def _joined(parts: list[Any]) -> np.ndarray | None:
    return None if parts[0] is None else np.concatenate(parts)


class Scorecard:
    """One objective's shard for one run, with a row for each `wanted` setting of `values`."""

    def __init__(
        self,
        experiment: Experiment,
        variant: Variant,
        values: np.ndarray,
        wanted: np.ndarray,
        objective: Objective,
        fidelity: Fidelity,
    ) -> None:
        self.objective, self.wanted, self.checkpoints = objective, wanted, fidelity.checkpoints
        self.learner = variant.learner
        self.steps = steps = experiment.checkpoints[fidelity.checkpoints]
        self.samples = min(objective.samples, fidelity.samples)
        fields = dict.fromkeys(objective.diagnostics, ("<f8", steps.shape))
        fields["returns"] = ("<f8", (len(steps), self.samples))
        self.stored_steps = experiment.checkpoints
        self.rows = cell_records(
            variant.columns(values[wanted]), objective.trial.run, steps, **fields,
            **{checksums.FIELD: ("<u8", ())},
        )  # fmt: skip
        for name in fields:
            self.rows[name] = np.nan

    def note_checksums(self, policies: Policies) -> None:
        """Note the weights' checksums, against which they are checked if they are learned again."""
        if not self.learner.stores_weights:
            return
        sources, targets = self._places(policies)
        self.rows[checksums.FIELD][targets] = [
            checksums.of(policies.weights[row], self.stored_steps, policies.diverged_at[row])
            for row in sources.tolist()
        ]

    def _places(self, policies: Policies) -> tuple[np.ndarray, np.ndarray]:
        """The wanted settings' rows among the policies, and in this shard."""
        own = self.wanted[policies.settings]
        return policies.rows[own], (self.wanted.cumsum() - 1)[policies.settings[own]]

    def score(self, policies: Policies) -> None:
        sources, targets = self._places(policies)
        self.rows["diverged_at"][targets] = diverged_at = policies.diverged_at[sources]
        sound = (diverged_at[:, None] < 0) | (diverged_at[:, None] > self.steps)
        if self.objective.from_training or not self.learner.stores_weights:
            self._copy(policies.curves, sources, targets, sound)
            return
        if policies.statistics is not None:  # each policy has the environment to itself
            for place, column in np.argwhere(sound).tolist():
                cell = sources[place], self.checkpoints[column]
                weights, step = np.asarray(policies.weights[cell])[None], int(self.steps[column])
                for name, values in self._scores(weights, step, policies.statistics[cell]).items():
                    self.rows[name][targets[place], column] = values[0]
            return
        if self.objective.timeless:
            rows, columns = np.nonzero(sound)
            most = max(BUFFER_BYTES // 8 // policies.weights[0, 0].nbytes, 1)
            for first in range(0, len(rows), most):
                row, at = rows[first : first + most], columns[first : first + most]
                weights = policies.weights[sources[row], np.take(self.checkpoints, at)]
                for name, values in self._scores(weights, 0).items():
                    self.rows[name][targets[row], at] = values
            return
        for column in np.flatnonzero(sound.any(axis=0)).tolist():
            stored, own = policies.weights[:, self.checkpoints[column]], sound[:, column]
            distinct, twin = _distinct(stored, sources[own], self.steps[column])
            for name, values in self._scores(distinct, int(self.steps[column])).items():
                self.rows[name][targets[own], column] = values[twin]

    def _copy(
        self, curves: Curves, sources: np.ndarray, targets: np.ndarray, sound: np.ndarray
    ) -> None:
        """Take the scores from the learner's own curves. A single value stands for all samples."""
        name = self.objective.name
        if name not in curves:
            raise UserError(
                f"{self.learner.name} has no {name}, as it took no steps in the environment that "
                "it was given; have it yield the value itself, or choose another objective"
            )
        returns = np.atleast_3d(curves[name][sources])[:, self.checkpoints, : self.samples]
        self.rows["returns"][targets] = np.where(sound[..., None], returns, np.nan)
        for diagnostic in self.objective.diagnostics:
            if (curve := curves.get(f"{name}.{diagnostic}")) is not None:
                self.rows[diagnostic][targets] = curve[sources][:, self.checkpoints]

    def _scores(
        self, weights: np.ndarray, step: int, statistics: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        scores = score_weights(self.objective, weights, step, self.samples, statistics)
        return scores.diagnostics | {"returns": scores.returns}


def _distinct(stored: np.ndarray, rows: np.ndarray, step: int) -> tuple[np.ndarray, list[int]]:
    """The distinct policies among these rows, and each row's number among them.

    Equal policies, such as all those of step 0, meet the same draws and so are scored once.
    """
    if stored[0].nbytes < LARGE_BYTES:
        stored, rows = np.ascontiguousarray(stored[rows]), np.arange(len(rows))
    twin = list(range(len(rows)))
    if stored[0].nbytes < LARGE_BYTES or step == 0:
        numbers: dict[bytes, int] = {}
        digests = (xxhash.xxh3_128_digest(np.ascontiguousarray(stored[row]).data) for row in rows)
        twin = [numbers.setdefault(one, len(numbers)) for one in digests]
        rows = rows[np.unique(twin, return_index=True)[1]]
    in_a_row = (np.diff(rows) == 1).all()
    return np.asarray(stored[rows[0] : rows[-1] + 1] if in_a_row else stored[rows]), twin
