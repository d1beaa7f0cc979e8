"""What `pipeline.load` returns: results, with what notebooks need to explore them."""

import html
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.results import labelled
from pipeline.results.stored import LearnerResults, Results
from pipeline.stats.visitation import Visits, bounded

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from pipeline.results.films import Gif


class Study(Results):
    """An experiment's results, by learner: `study["ace-direct"]`."""

    def learner(self, label: str) -> "StudiedLearner":
        return StudiedLearner(self, label)

    def to_xarray(self) -> "xr.DataArray":
        """(learner, objective, run, step): the reported curves, and NaN on the other runs.

        What a run lost to divergence is infinitely bad, so that no average skips it.
        """
        return labelled.chosen_array(self)

    def to_dataframe(self) -> "pd.DataFrame":
        """Every learner's `to_dataframe`, one after another."""
        import pandas as pd

        return pd.concat([self[label].to_dataframe() for label in self], ignore_index=True)

    def warnings(self) -> list[str]:
        """Those of the report."""
        from pipeline.report.warnings.learners import warnings

        return warnings(self)

    def visits(self, transitions: np.ndarray | None = None, bins: int = 10) -> Visits:
        """Of any transitions in this environment; by default, of the first run's experience."""
        rows = self.experience(0) if transitions is None else transitions
        space = bounded(self.environment.space, rows["observation"])
        visits = Visits(space, self.environment.actions, bins)
        return visits.add(rows["observation"], rows["action"])

    def film(self, seed: int = 0, max_steps: int = 1000, frames: int = 200) -> "Gif":
        """An episode of the expert, or of whichever behaviour made the experience."""
        from pipeline.results.films import film

        return film(self.environment, self.behaviour(), seed, max_steps, frames)

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {self.runs} runs; learners {', '.join(self)}>"

    def _repr_html_(self) -> str:
        steps = f"{self.runs} runs of {self.steps[-1]:,} steps"
        heading = f"<p><b>{html.escape(self.name)}</b>: {steps}</p>"
        if not all(self[label].entry["performance"] for label in self):
            learners = html.escape(", ".join(self))
            return f"{heading}<p>Learners: {learners}. Run <code>snakemake evaluate</code>.</p>"
        table = self.summary().drop(columns=["final_low", "final_high", "method"])
        analyses = [self.analysis(label, name) for label in self for name in self.objectives]
        if any(analysis.too_few for analysis in analyses):
            runs = (", ".join(map("{:.5g}".format, a.reported_scores[:20])) for a in analyses)
            table.insert(table.columns.get_loc("high") + 1, "scores", list(runs))
        return heading + table.to_html(index=False, na_rep="", float_format="{:.5g}".format)


class StudiedLearner(LearnerResults):
    store: Study

    def where(self, **parameters: Any) -> np.ndarray:
        """The numbers of the settings with these values. Write `lambda_` for `lambda`.

        Features match by their name, or by a dict of some of their parameters. None matches
        where a parameter is unset or does not apply.
        """
        names, matches = self.settings.dtype.names or (), np.ones(len(self.settings), bool)
        for key, value in parameters.items():
            name = key if key in names else key.removesuffix("_")
            if name not in names:
                raise UserError(f"{self.label} has no parameter {key!r}. {choices(key, names)}")
            column = self.settings[name]
            values, inverse = np.unique(column, axis=0, return_inverse=True)
            equal = np.array([_matches(known.tolist(), value) for known in values])
            if not equal.any():
                raise UserError(f"{self.label} has no {name} {value!r}; it has {values.tolist()}")
            matches &= equal[inverse]
        return np.flatnonzero(matches)

    def setting(self, **parameters: Any) -> int:
        """The number of the one setting with these values."""
        found = self.where(**parameters)
        if not len(found):
            raise UserError(f"no setting of {self.label} has all of {parameters}")
        if len(found) > 1:
            rows, swept = self.settings[found], self.store.analysis(self.label).swept
            names = [name for name in swept if name in (rows.dtype.names or ())]
            free = [name for name in names if len(np.unique(rows[name], axis=0)) > 1]
            raise UserError(
                f"{len(found)} settings of {self.label} have {parameters}; also give "
                f"{' and '.join(free or swept)}"
            )
        return int(found[0])

    def chosen(self, objective: str | None = None) -> int:
        """The number of the setting that the report shows."""
        return self.store.analysis(self.label, objective).chosen

    def to_xarray(self, objective: str | None = None, settings: Any = None) -> "xr.DataArray":
        """Returns (setting, run, step, episode), with the swept parameters indexing `setting`."""
        return labelled.returns_array(self.store, self.label, objective, settings)

    def to_dataframe(self, settings: Any = None) -> "pd.DataFrame":
        """A row for each checkpoint of each cell that ran, with each objective's mean return."""
        return labelled.returns_frame(self.store, self.label, settings)

    def __repr__(self) -> str:
        settings, runs = self.ran.shape
        return (
            f"<{self.label!r}: {settings} settings x {runs} runs x {len(self.steps)} checkpoints>"
        )

    def _repr_html_(self) -> str:
        import pandas as pd

        sweep = self.store.config["learners"][self.label]
        values = {name: ", ".join(map(str, values)) for name, values in sweep.items()}
        table = pd.Series(values).to_frame().to_html(header=False)
        diverged = np.count_nonzero(self.diverged_at >= 0)
        cells = f"{np.count_nonzero(self.ran):,} cells ran, and {diverged:,} diverged"
        return f"<p>{html.escape(repr(self)[1:-1])}; {cells}</p>{table}"


def _matches(stored: Any, wanted: Any) -> bool:
    if wanted is None:
        return stored in ("", "none") or stored != stored
    if isinstance(stored, str) and stored.startswith(('{"', "[")):
        if isinstance(wanted, str) and stored == wanted:
            return True
        stored = json.loads(stored)
    if isinstance(stored, dict):
        parts = wanted if isinstance(wanted, dict) else {"name": wanted}
        return all(key in stored and np.array_equal(stored[key], parts[key]) for key in parts)
    return np.array_equal(stored, wanted)
