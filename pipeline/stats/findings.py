"""An experiment's results with their statistics."""

import os
from typing import TYPE_CHECKING, Any

from pipeline.stats.analysis import Analysis
from pipeline.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd


class Findings(Store):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self._analyses: dict[tuple[str, str], Analysis] = {}

    def analysis(self, label: str, objective: str) -> Analysis:
        if (label, objective) not in self._analyses:
            self._analyses[label, objective] = Analysis(self[label], objective)
        return self._analyses[label, objective]

    def analyses(self, objective: str) -> list[Analysis]:
        return [self.analysis(label, objective) for label in self]

    def summary(self) -> "pd.DataFrame":
        """A row for each learner and objective: the chosen setting on the reporting runs."""
        import pandas as pd

        return pd.DataFrame(
            _row(self.analysis(label, objective)) for label in self for objective in self.objectives
        )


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
        "method": analysis.method,
        "setting": chosen,
    }
    parameters = analysis.parameters(chosen).items()
    return row | {f"parameter.{name}" if name in row else name: value for name, value in parameters}
