"""One learner under one objective: its chosen setting, and what the held-out runs say of it."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pipeline.experiments.design import Design
from pipeline.stats import comparisons, intervals, paired, racing, selection, trends
from pipeline.store.learner_reader import LearnerStore

CHUNK_BYTES = 2**26
SCORES = {
    "mean": ("score", "the mean over the checkpoints after step 0"),
    "final": ("final score", "the value at the last checkpoint"),
    "last_sixth": ("late score", "the mean over the last sixth of the checkpoints"),
}
"""For each value of `rank_by`: what a run's score is called, and what it is."""


class Evaluated(NamedTuple):
    """`curves` (settings, runs, checkpoints) at `steps`, and their `scores` (settings, runs).

    A score that is withheld is NaN.
    """

    steps: np.ndarray
    curves: np.ndarray
    scores: np.ndarray


class Analysis:
    """The setting is chosen on the runs in `selecting`, and reported on those in `reporting`.

    Curves and scores are in the objective's own units, and `quantity` is the word for one value.
    `sign` is -1 if lower is better, and otherwise 1: `pipeline.stats` takes sign x score.
    Choices, tables, figures and verdicts all use the one score that `rank_by` names.
    """

    def __init__(self, learner: LearnerStore, objective: str) -> None:
        self.learner, self.objective, self.config = learner, objective, learner.store.config
        described = learner.store.objective(objective)
        self.sign = -1 if described["lower_is_better"] else 1
        self.quantity: str = described["quantity"] or ("return" if self.sign > 0 else "value")
        self.design = Design.of(self.config, learner.label)
        self.settings, self.swept = self.design.table(learner.settings), self.design.swept
        self.selecting, self.reporting = selection.split_runs(
            self.config["runs"], self.config["selection_runs"], len(self.settings)
        )
        self.runs = self.reporting.stop - self.reporting.start
        self.statistic = intervals.STATISTICS[self.config["interval"]]
        self.score_name, self.score_meaning = SCORES[self.config["rank_by"]]

    def curves(self, settings: Any, runs: slice, choosing: bool = False) -> np.ndarray:
        """(settings, runs, checkpoints). What a run lost to divergence is infinitely bad.

        `choosing` asks for the curves that a setting is chosen by, which differ where a log is halved.
        """
        return self._curves(settings, runs, light=False)

    def _curves(self, settings: Any, runs: slice, light: bool) -> np.ndarray:
        """`light` takes only the checkpoints and episodes of a race's light evaluation."""
        returns = self.learner.returns(self.objective)[settings, runs]
        if light:
            steps, samples = self.learner.store.manifest["light"]
            returns = returns[:, :, np.searchsorted(self.learner.steps, steps), :samples]
        curves = selection.run_curves(self.sign * returns)
        diverged_at = self.learner.diverged_at[settings, runs]
        curves[diverged_at >= 0, -1] = -np.inf
        if not self.learner.has_weights and self.learner.steps[0] == 0:
            # Imported curves may begin later than step 0, which is no failure.
            curves[np.isnan(returns[..., 0, 0]) & (diverged_at != 0), 0] = np.nan
        return self.sign * curves

    def is_light(self, settings: Any, runs: slice) -> bool:
        """Whether a race evaluated some of these cells only lightly."""
        return self.learner.raced and not self.learner.evaluated_in_full[settings, runs].all()

    def scores(
        self, settings: Any, runs: slice, rank_by: str | None = None, choosing: bool = False
    ) -> np.ndarray:
        """(settings, runs), for a list of settings. If one score is light all are, so they compare.

        After a race, ask only for `reportable` settings on the reporting runs.
        """
        light = self.is_light(settings, runs)
        weights = self._weights(light, rank_by)
        batch = max(CHUNK_BYTES // self.learner.returns(self.objective)[0].nbytes, 1)
        chunks = (settings[first : first + batch] for first in range(0, len(settings), batch))
        curves = (self.sign * self._curves(some, runs, light) for some in chunks)
        return self.sign * np.concatenate([selection.score(some, weights) for some in curves])

    def _weights(self, light: bool = False, rank_by: str | None = None) -> np.ndarray:
        steps, rank_by = self.learner.steps, rank_by or self.config["rank_by"]
        if light:
            return racing.light_weights(len(steps), rank_by)
        return selection.score_weights(len(steps), rank_by, bool(steps[0] == 0))

    def untrained(self, runs: slice) -> np.ndarray:
        """(runs,): the chosen setting's value at step 0, or NaN where imported curves have none."""
        first = self.curves([self.chosen], runs)[0, :, 0]
        return first if self.learner.steps[0] == 0 else np.full_like(first, np.nan)

    def evaluated(self, settings: Any, runs: slice, choosing: bool = False) -> Evaluated:
        """Cells that ran, at the checkpoints that all of them have: fewer, if any is light."""
        if light := self.is_light(settings, runs):
            steps = np.array(self.learner.store.manifest["light"][0])
            curves = self._curves(settings, runs, light)
        else:
            steps, curves = self.learner.steps, self.curves(settings, runs, choosing)
        return Evaluated(steps, curves, self._scored(curves, self._weights(light)))

    def _scored(self, curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A score is NaN if it needs a checkpoint that is."""
        unknown = np.isnan(curves)
        scores = selection.score(np.where(unknown, 0, self.sign * curves), weights)
        return np.where(unknown[..., weights > 0].any(axis=-1), np.nan, self.sign * scores)

    @functools.cached_property
    def reportable(self) -> np.ndarray:
        """The settings that have the reporting runs: all of a grid, the finalists of a race."""
        return np.flatnonzero(self.learner.ran[:, self.reporting].all(axis=1))

    @functools.cached_property
    def selection_scores(self) -> np.ndarray:
        """(settings, selection runs). After a race: lightly evaluated, and NaN once out of it."""
        if self.learner.raced:
            scores = self.learner.standing(self.objective, "scores")
            failed = (self.learner.diverged_at[:, self.selecting] >= 0) & ~np.isnan(scores)
            return self.sign * np.where(failed, -np.inf, scores)
        return self.scores(np.arange(len(self.settings)), self.selecting, choosing=True)

    def deciding(self, scores: np.ndarray, runs: slice) -> np.ndarray:
        """What a choice maximises, from all settings' scores. Their ties go by the mean score."""
        if self.config["rank_by"] == "mean" or self.learner.raced:
            return self.sign * scores
        means = self.scores(np.arange(len(self.settings)), runs, "mean", choosing=True)
        return self.sign * (scores + selection.TIE_BREAK * np.where(np.isfinite(means), means, 0))

    @functools.cached_property
    def ranking(self) -> np.ndarray:
        """Settings from best to worst, by the selection runs alone."""
        if self.learner.raced:
            return np.argsort(self.learner.standing(self.objective, "rank"))
        order = selection.parameter_order(self.learner.settings)
        return selection.ranking(self.deciding(self.selection_scores, self.selecting), order)

    @functools.cached_property
    def tried(self) -> np.ndarray:
        """The `ranking`, without the settings that a race never ran for this objective."""
        if not self.learner.raced:
            return self.ranking
        return self.ranking[~np.isnan(self.selection_scores[self.ranking, 0])]

    @property
    def chosen(self) -> int:
        return int(self.ranking[0])

    def among(self, ranking: np.ndarray) -> "Analysis":
        """The analysis of a choice among a part of the `ranking`."""
        narrower = type(self)(self.learner, self.objective)
        narrower.ranking, narrower.selection_scores = ranking, self.selection_scores
        return narrower

    @functools.cached_property
    def reported(self) -> np.ndarray:
        """The chosen setting's curves on the reporting runs: (runs, checkpoints)."""
        return self.curves([self.chosen], self.reporting)[0]

    @functools.cached_property
    def reported_scores(self) -> np.ndarray:
        """(runs,): the score of each of those curves."""
        return self.scores([self.chosen], self.reporting)[0]

    @property
    def retunes(self) -> bool:
        """Whether comparisons tune again on resamples. That needs every setting in every run."""
        return self.selecting != self.reporting and not self.learner.raced

    @functools.cached_property
    def every_score(self) -> np.ndarray:
        """(settings, runs), of a grid."""
        everything = np.arange(len(self.settings))
        if self.selecting == self.reporting:
            return self.scores(everything, self.reporting)
        return np.c_[self.selection_scores, self.scores(everything, self.reporting)]

    @functools.cached_property
    def compared(self) -> paired.Scores:
        """What this learner is compared with others on. Higher is better."""
        if not self.retunes:
            return paired.Scores.of_one_setting(
                self.sign * self.reported_scores, self.reporting.start
            )
        order = np.argsort(selection.parameter_order(self.learner.settings))
        deciding = self.deciding(self.every_score, slice(None))
        return selection.out_of_bag(deciding[order], self.sign * self.every_score[order])

    def intervals_of(self, settings: Any, scores: np.ndarray) -> intervals.Estimate:
        """Each setting's statistic and interval, from its scores (settings, reporting runs)."""
        return self.estimate(scores.T)

    def bands(self, settings: Any, curves: np.ndarray) -> intervals.Estimate:
        """The same at each checkpoint, from curves (settings, reporting runs, checkpoints)."""
        return self.estimate(curves.swapaxes(0, 1))

    @property
    def score(self) -> intervals.Estimate:
        """The statistic of the reported scores, with its interval."""
        return self.estimate(self.reported_scores)

    @property
    def curve(self) -> intervals.Estimate:
        """The same at each checkpoint."""
        bands = self.bands([self.chosen], self.reported[None])
        return intervals.Estimate(*(part[0] for part in bands))

    @property
    def mean(self) -> float:
        return np.nan if self.withheld else float(intervals.centre(self.reported_scores, "t"))

    @property
    def withheld(self) -> bool:
        """Whether the data cannot support the score, so that none is shown."""
        return False

    @property
    def undecided(self) -> bool:
        """Whether every setting's score is withheld. `chosen` is then just the first."""
        return False

    @property
    def failed(self) -> int:
        """How many of those runs diverged, or have no finite score."""
        return int(np.isinf(self.reported_scores).sum())

    @functools.cached_property
    def unbounded(self) -> np.ndarray:
        """(runs,): which of them stay finite, yet get worse without sign of a bound."""
        return self._unbounded(self.reported)

    def runs_away(self, setting: int, run: int) -> bool:
        """Whether any cell that ran does so."""
        return bool(self._unbounded(self.evaluated([setting], slice(run, run + 1)).curves[0])[0])

    def _unbounded(self, curves: np.ndarray) -> np.ndarray:
        # A return may well fall tenfold on its way to a time limit, so it has to go further.
        return trends.unbounded(self.sign * curves, 10 if self.sign < 0 else 100)

    @functools.cached_property
    def rivals(self) -> np.ndarray:
        """The other settings that the chosen one does not beat on the reporting runs, best first."""
        field = self.ranking[np.isin(self.ranking, self.reportable)]
        scores = self.sign * self.scores(field, self.reporting)
        return field[comparisons.not_beaten(scores, 0, self.config["confidence"])][1:]

    def selection_probabilities(self) -> np.ndarray:
        """(settings,): how often each is chosen on resamples of the selection runs."""
        scores = self.selection_scores
        field = np.flatnonzero(~np.isnan(scores).any(axis=1))
        shares = np.zeros(len(scores))
        if len(field) < 2:
            shares[self.chosen] = 1
            return shares
        field = field[np.argsort(selection.parameter_order(self.learner.settings[field]))]
        shares[field] = selection.choice_probabilities(self.deciding(scores, self.selecting)[field])
        return shares

    def diverged(self, settings: Any) -> np.ndarray:
        """How many of the reporting runs diverged."""
        return (self.learner.diverged_at[settings, self.reporting] >= 0).sum(axis=-1)

    def diagnostic(self, name: str) -> np.ndarray:
        """A diagnostic of the chosen setting (reporting runs, checkpoints); NaN once diverged."""
        values = self.learner.diagnostic(self.objective, name)
        return np.asarray(values[self.chosen, self.reporting])

    def estimate(self, samples: np.ndarray) -> intervals.Estimate:
        return intervals.estimate(samples, self.config["interval"], self.config["confidence"])

    @property
    def too_few(self) -> bool:
        """Whether there are too few runs for an interval. The runs themselves are then shown."""
        return self.runs < intervals.fewest_runs(self.config["interval"], self.config["confidence"])

    @property
    def method(self) -> str:
        text = intervals.describe(self.runs, self.config["interval"], self.config["confidence"])
        if self.selecting == self.reporting and len(self.settings) > 1:
            text += "; chosen and reported on the same run, which flatters it"
        return text

    def written(self, parameter: str, stored: Any) -> Any:
        """A value as the config has it: a column with gaps stores booleans and integers as floats."""
        values = self.design.sweep.get(parameter, [stored])
        if isinstance(values[0], float):
            return stored
        return next((value for value in values if value == stored), stored)

    def parameters(self, setting: int) -> dict[str, Any]:
        """The parameters that apply to a setting, under their names in the config."""
        row = self.learner.settings[[setting]]
        return {
            name: self.written(name, row[name][0].tolist())
            for name in self.design.parameters
            if name in (row.dtype.names or ()) and selection.applies(row[name]).all()
        }


def standing(analysis: Analysis) -> tuple[float, float]:
    """A key that sorts learners from the best to the worst."""
    if analysis.withheld:
        return np.inf, np.inf
    value = intervals.centre(analysis.reported_scores, analysis.config["interval"])
    return -analysis.sign * float(value), analysis.failed / analysis.runs


def swept(analysis: Analysis) -> list[str]:
    """The swept parameters that have one number or name for each setting."""
    dtype = analysis.settings.dtype
    return [
        name for name in analysis.swept if name in (dtype.names or ()) and not dtype[name].shape
    ]


def reporting_runs(analysis: Analysis) -> range:
    return range(analysis.reporting.start, analysis.reporting.stop)


def shared_quantity(analyses: Iterable[Analysis]) -> str:
    """The word for a value of any of their objectives, such as "return"."""
    words = {analysis.quantity for analysis in analyses}
    return words.pop() if len(words) == 1 else "value"
