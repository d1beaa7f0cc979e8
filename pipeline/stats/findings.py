"""An experiment's results with their statistics."""

import functools
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.stats import selection
from pipeline.stats.analysis import Analysis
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
        """From the highest reported mean to the lowest; of equals, the sounder first."""
        analyses = self.analyses(objective)
        means = np.array([analysis.reported.mean() for analysis in analyses])
        diverged = [analysis.diverged(analysis.chosen) / analysis.runs for analysis in analyses]
        return [analyses[index] for index in np.lexsort((diverged, -means))]

    def summary(self) -> "pd.DataFrame":
        """A row for each learner and objective: the chosen setting on the reporting runs."""
        import pandas as pd

        return pd.DataFrame(
            _row(self.analysis(label, objective)) for label in self for objective in self.objectives
        )

    @functools.cached_property
    def pairs(self) -> list[Comparison]:
        """Every two learners under each objective, the higher mean first, tested as one family."""
        scores: dict[str, dict[str, dict[int, float]]] = {name: {} for name in self.objectives}
        for name in self.objectives:
            for analysis in self.ranked(name):
                runs, means = reporting_runs(analysis), analysis.reported.mean(axis=1)
                scores[name][analysis.learner.label] = dict(zip(runs, means, strict=True))
        return compare(scores, self.config["interval"], self.config["confidence"])

    def comparisons(self) -> "pd.DataFrame":
        """A row for each of `pairs`."""
        import pandas as pd

        return pd.DataFrame(self.pairs, columns=Comparison._fields)

    def chances(self, label: str, objective: str | None = None) -> np.ndarray:
        """(settings,): how often each would be chosen, were the selection runs drawn again.

        After a race only the settings of its last round take part.
        """
        analysis = self.analysis(label, objective)
        scores = analysis.selection_scores
        field = np.flatnonzero(~np.isnan(scores).any(axis=1))
        chances = np.zeros(len(scores))
        if len(field) < 2:
            chances[analysis.chosen] = 1
            return chances
        field = field[np.argsort(selection.parameter_order(analysis.settings[field]))]
        diverged = analysis.learner.diverged_at[field, analysis.selecting] >= 0
        chances[field] = chance_of_choice(scores[field], diverged)
        return chances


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
    average = analysis.estimate(analysis.reported.mean(axis=1))
    final = analysis.estimate(analysis.reported[:, -1])
    row = {
        "learner": learner.label,
        "objective": analysis.objective,
        **dict(zip(("mean", "low", "high"), map(float, average), strict=True)),
        "runs": analysis.runs,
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
