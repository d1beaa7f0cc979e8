"""One learner under one objective: its chosen setting, and what the held-out runs say of it."""

import functools
from typing import Any

import numpy as np

from pipeline.stats import intervals, selection
from pipeline.store.reader import LearnerStore

CHUNK_BYTES = 2**26


class Analysis:
    def __init__(self, learner: LearnerStore, objective: str) -> None:
        self.learner, self.objective, self.config = learner, objective, learner.store.config
        self.settings = learner.settings
        self.selecting, self.reporting = selection.split_runs(
            self.config["runs"], self.config["selection_runs"], len(self.settings)
        )
        self.runs = self.reporting.stop - self.reporting.start
        self.swept = selection.swept_in(self.config["learners"][learner.label])

    def curves(self, settings: Any, runs: slice) -> np.ndarray:
        """(settings, runs, checkpoints), with diverged checkpoints scored.

        After a race, ask only for `reportable` settings on the reporting runs.
        """
        return selection.run_curves(self.learner.returns(self.objective)[settings, runs])

    @functools.cached_property
    def reportable(self) -> np.ndarray:
        """The settings that have the reporting runs: all of a grid, the finalists of a race."""
        return np.flatnonzero(self.learner.ran[:, self.reporting].all(axis=1))

    @functools.cached_property
    def selection_scores(self) -> np.ndarray:
        """(settings, selection runs). After a race: lightly evaluated, and NaN once out of it."""
        if self.learner.raced:
            return self.learner.standing(self.objective, "scores")
        batch = max(CHUNK_BYTES // self.learner.returns(self.objective)[0].nbytes, 1)
        chunks = (slice(first, first + batch) for first in range(0, len(self.settings), batch))
        curves = (self.curves(chunk, self.selecting) for chunk in chunks)
        return np.concatenate([selection.score(chunk, self.config["rank_by"]) for chunk in curves])

    @functools.cached_property
    def ranking(self) -> np.ndarray:
        """Settings from best to worst, by the selection runs alone."""
        if self.learner.raced:
            return np.argsort(self.learner.standing(self.objective, "rank"))
        diverged = (self.learner.diverged_at[:, self.selecting] >= 0).sum(axis=1)
        order = selection.parameter_order(self.settings)
        return selection.ranking(diverged, self.selection_scores.mean(axis=1), order)

    @property
    def chosen(self) -> int:
        return int(self.ranking[0])

    @functools.cached_property
    def reported(self) -> np.ndarray:
        """The chosen setting's curves on the reporting runs: (runs, checkpoints)."""
        return self.curves([self.chosen], self.reporting)[0]

    def diverged(self, settings: Any) -> np.ndarray:
        """How many of the reporting runs diverged."""
        return (self.learner.diverged_at[settings, self.reporting] >= 0).sum(axis=-1)

    def diagnostic(self, name: str) -> np.ndarray:
        """The chosen setting's, (reporting runs, checkpoints), NaN from a divergence on."""
        values = self.learner.diagnostic(self.objective, name)
        return np.asarray(values[self.chosen, self.reporting])

    def estimate(self, samples: np.ndarray) -> intervals.Estimate:
        return intervals.estimate(samples, self.config["interval"], self.config["confidence"])

    @property
    def method(self) -> str:
        text = intervals.describe(self.runs, self.config["interval"], self.config["confidence"])
        if self.selecting == self.reporting and len(self.settings) > 1:
            text += "; chosen and reported on the same run, which flatters it"
        return text

    def slice(self, parameter: str) -> np.ndarray:
        """A reportable setting for each value of the parameter, with the others as chosen."""
        return selection.sensitivity_slice(self.settings, self.ranking, parameter, self.swept)

    def written(self, parameter: str, stored: Any) -> Any:
        """As in the config: a column with gaps stores true, and whole numbers, as floats."""
        values = self.config["learners"][self.learner.label][parameter]
        return next((value for value in values if value == stored), stored)

    def parameters(self, setting: int) -> dict[str, Any]:
        """Those that apply, under their names in the config."""
        names = self.config["learners"][self.learner.label]
        row = self.settings[[setting]]
        return {
            name: self.written(name, row[name][0].tolist())
            for name in names
            if name in (row.dtype.names or ()) and selection.applies(row[name]).all()
        }
