"""An experiment's results with their statistics."""

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.results.analysis import Analysis
from pipeline.stats import intervals, pooled, selection
from pipeline.stats.comparisons import Comparison, chance_of_choice, compare
from pipeline.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd


class Findings(Store):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self._analyses: dict[tuple[str, str], Analysis] = {}

    def analysis(self, label: str, objective: str | None = None) -> Analysis:
        """Here and wherever an objective is optional, the default is the config's first."""
        objective = objective or self.objectives[0]
        if (label, objective) not in self._analyses:
            self._analyses[label, objective] = Analysis(self[label], objective)
        return self._analyses[label, objective]

    def analyses(self, objective: str | None = None) -> list[Analysis]:
        return [self.analysis(label, objective) for label in self]

    def ranked(self, objective: str | None = None) -> list[Analysis]:
        """From the best estimate to the worst; of equals, the sounder first."""
        return sorted(self.analyses(objective), key=standing)

    def summary(self) -> "pd.DataFrame":
        """A row for each learner and objective: the chosen setting on the reporting runs."""
        import pandas as pd

        return pd.DataFrame(
            _row(self.analysis(label, objective)) for label in self for objective in self.objectives
        )

    @functools.cached_property
    def pairs(self) -> list[Comparison]:
        """Every two learners under each objective, the better first, tested as one family."""
        scores: dict[str, dict[str, dict[int, float]]] = {name: {} for name in self.objectives}
        for name in self.objectives:
            for analysis in self.ranked(name):
                runs, own = reporting_runs(analysis), analysis.sign * analysis.reported_scores
                scores[name][analysis.learner.label] = dict(zip(runs, own, strict=True))
        return compare(scores, self.config["interval"], self.config["confidence"])

    def comparisons(self) -> "pd.DataFrame":
        """A row for each of `pairs`."""
        import pandas as pd

        return pd.DataFrame(self.pairs, columns=Comparison._fields)

    def rivals(self, label: str, objective: str | None = None) -> np.ndarray:
        """The numbers of the settings that the reporting runs cannot show worse than the chosen."""
        return self.analysis(label, objective).rivals

    def gains(self, objective: str | None = None) -> dict[str, np.ndarray]:
        """Each learner's reporting runs, on the scale that pools use."""
        analyses = self.analyses(objective)
        starts = [a.sign * a.curves([a.chosen], slice(None))[0, :, 0] for a in analyses]
        untrained = np.median(starts, axis=0)
        return {
            a.learner.label: pooled.gains(a.sign * a.reported_scores, untrained[a.reporting])
            for a in analyses
        }

    def chances(self, label: str, objective: str | None = None) -> np.ndarray:
        """(settings,): how often each is chosen on resamples of the selection runs.

        That overstates how often fresh runs would choose it. After a race only the settings of
        its last round take part.
        """
        analysis = self.analysis(label, objective)
        scores = analysis.selection_scores
        field = np.flatnonzero(~np.isnan(scores).any(axis=1))
        chances = np.zeros(len(scores))
        if len(field) < 2:
            chances[analysis.chosen] = 1
            return chances
        field = field[np.argsort(selection.parameter_order(analysis.settings[field]))]
        chances[field] = chance_of_choice(analysis.sign * scores[field])
        return chances


def standing(analysis: Analysis) -> tuple[float, float]:
    """Sorts learners from the best."""
    value = intervals.centre(analysis.reported_scores, analysis.config["interval"])
    return -analysis.sign * float(value), analysis.failed / analysis.runs


def pool(studies: Sequence[Findings], objective: str | None = None) -> pooled.Pool:
    """The learners whose labels are in all of the studies."""
    if not studies:
        raise UserError("there are no studies to pool")
    objective = objective or studies[0].objectives[0]
    if len({study.name for study in studies}) < len(studies):
        raise UserError(f"experiments need distinct names, not {[s.name for s in studies]}")
    return pooled.common(objective, {study.name: study.gains(objective) for study in studies})


def swept(analysis: Analysis) -> list[str]:
    """The swept parameters that have one number or name for each setting."""
    dtype = analysis.settings.dtype
    return [
        name for name in analysis.swept if name in (dtype.names or ()) and not dtype[name].shape
    ]


def reporting_runs(analysis: Analysis) -> range:
    return range(analysis.reporting.start, analysis.reporting.stop)


def _row(analysis: Analysis) -> dict[str, Any]:
    learner, chosen = analysis.learner, analysis.chosen
    scores, final = analysis.reported_scores, analysis.estimate(analysis.reported[:, -1])
    bound = intervals.share_bound(analysis.collapsed, analysis.runs, analysis.config["confidence"])
    row = {
        "learner": learner.label,
        "objective": analysis.objective,
        "statistic": analysis.statistic,
        **dict(
            zip(("estimate", "low", "high"), map(float, analysis.estimate(scores)), strict=True)
        ),
        "mean": analysis.mean,
        "runs": analysis.runs,
        "collapsed": analysis.collapsed,
        "collapse_rate_high": float(bound),
        "diverged": int(analysis.diverged(chosen)),
        **dict(zip(("final", "final_low", "final_high"), map(float, final), strict=True)),
        **_diagnostics(analysis),
        "method": analysis.method,
        "setting": chosen,
    }
    parameters = analysis.parameters(chosen).items()
    return row | {f"parameter.{name}" if name in row else name: value for name, value in parameters}


def _diagnostics(analysis: Analysis) -> dict[str, float]:
    """Over the reported checkpoints that came before any divergence."""
    learner, found = analysis.learner, {}
    for name, average in (("cut_off", np.mean), ("effective_sample_size", np.median)):
        if any(name in learner.diagnostics(objective) for objective in learner.store.objectives):
            found[name] = np.nan
        if name in learner.diagnostics(analysis.objective):
            values = analysis.diagnostic(name)
            values = values[~np.isnan(values)]
            found[name] = float(average(values)) if len(values) else np.nan
    return found
