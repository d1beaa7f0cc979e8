"""The analysis of an objective that estimates returns from held-out transitions."""

import functools
from typing import Any

import numpy as np

from pipeline.results.analysis import Analysis
from pipeline.results.wording import counted
from pipeline.stats import intervals, support
from pipeline.store.learner_reader import LearnerStore


def analysis_of(learner: LearnerStore, objective: str) -> Analysis:
    estimated = "withheld" in learner.diagnostics(objective)
    return (EstimateAnalysis if estimated else Analysis)(learner, objective)


class EstimateAnalysis(Analysis):
    """A withheld estimate is NaN in curves. A score that needs one ranks last, and is not shown.

    Where runs cannot tell the error, because they are too few or share a test log, the intervals
    come from resampling the held-out episodes.
    """

    @functools.cached_property
    def resampled(self) -> bool:
        return bool((self._all("resamples") > 0).any()) and (super().too_few or self.shares_logs)

    @functools.cached_property
    def shares_logs(self) -> bool:
        return bool((self._all("test_run") < np.arange(self.config["runs"])[:, None]).any())

    @functools.cached_property
    def halved(self) -> bool:
        """Whether half of the held-out episodes choose the setting, and the others report it."""
        overlap = self.selecting == self.reporting or self.shares_logs
        return len(self.settings) > 1 and not self.learner.raced and overlap and self.resampled

    def _all(self, name: str) -> np.ndarray:
        """(runs, 1), of a diagnostic that is the same for every policy."""
        first = self.ranking[0] if self.learner.raced else 0
        return np.asarray(self.learner.diagnostic(self.objective, name)[first, :, :1])

    def curves(self, settings: Any, runs: slice, choosing: bool = False) -> np.ndarray:
        curves = super().curves(settings, runs)
        lost = np.isinf(curves)
        if self.halved:
            part = "choosing" if choosing else "reporting"
            curves = np.array(self.learner.diagnostic(self.objective, part)[settings, runs])
        verdict = self.learner.diagnostic(self.objective, "withheld")[settings, runs]
        return np.where(verdict == 1, np.nan, np.where(lost, -np.inf, curves))

    def scores(
        self, settings: Any, runs: slice, rank_by: str | None = None, choosing: bool = False
    ) -> np.ndarray:
        scores = self._scored(self.curves(settings, runs, choosing), self._weights(False, rank_by))
        return np.where(np.isnan(scores), -np.inf, scores)

    @property
    def undecided(self) -> bool:
        if len(self.settings) == 1 or np.isfinite(self.selection_scores[self.chosen]).any():
            return False
        return bool((self.learner.diverged_at[self.chosen, self.selecting] < 0).any())

    @property
    def retunes(self) -> bool:
        """Another tuning might choose a setting whose score is withheld, which cannot be compared."""
        return False

    @property
    def passed_over(self) -> int:
        """How many settings ranked last for a withheld estimate, and not for diverging."""
        sound = self.learner.diverged_at[:, self.selecting] < 0
        return int((np.isinf(self.selection_scores) & sound).any(axis=1).sum())

    @property
    def withheld(self) -> bool:
        return self.undecided or bool(np.isnan(self.reported[:, self._weights() > 0]).any())

    @property
    def failed(self) -> int:
        return int(np.isinf(self.reported[:, 1:]).any(axis=1).sum())

    def margins(self, settings: Any) -> np.ndarray:
        """(settings, reporting runs, checkpoints): half the width of each estimate's interval."""
        names = set(self.learner.diagnostics(self.objective)) & set(support.IN_MARGIN)
        values = {
            n: self.learner.diagnostic(self.objective, n)[settings, self.reporting] for n in names
        }
        return support.margin(values, self.config["confidence"], self.halved)

    def intervals_of(self, settings: Any, scores: np.ndarray) -> intervals.Estimate:
        """Checkpoints share their episodes, so their errors are taken to add up, not to cancel."""
        return self._widened(scores.T, self.margins(settings)[..., self._weights() > 0].mean(-1).T)

    @property
    def score(self) -> intervals.Estimate:
        scores = self.reported_scores * (np.nan if self.withheld else 1)
        return intervals.Estimate(*np.ravel(self.intervals_of([self.chosen], scores[None])))

    def bands(self, settings: Any, curves: np.ndarray) -> intervals.Estimate:
        curves = curves * (np.nan if self.undecided else 1)
        return self._widened(curves.swapaxes(0, 1), self.margins(settings).swapaxes(0, 1))

    def _widened(self, samples: np.ndarray, margins: np.ndarray) -> intervals.Estimate:
        value, low, high = self.estimate(samples)
        if self.resampled:
            method = self.config["interval"]
            low = np.fmin(low, intervals.centre(samples - margins, method))
            high = np.fmax(high, intervals.centre(samples + margins, method))
        return intervals.Estimate(value, low, high)

    @property
    def too_few(self) -> bool:
        return super().too_few and not self.resampled

    @property
    def method(self) -> str:
        if not self.resampled:
            return super().method
        text = (
            f"{self.statistic} of {counted(self.runs, 'run')}, with a "
            f"{100 * self.config['confidence']:g}% interval from resampling the held-out episodes"
        )
        return text + "; half of those chose the setting, and the others report it" * self.halved
