"""One learner of a study: what `study[label]` gives."""

import dataclasses
import html
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.experiments.design import Design
from pipeline.results import labelled
from pipeline.results.analysis import Analysis
from pipeline.results.components import Components
from pipeline.results.estimates import analysis_of
from pipeline.results.parameters import matching
from pipeline.results.trained import Trained
from pipeline.store import checksums
from pipeline.store.layout import FOLDER, SERIES, STATISTICS, Layout, optional, trimmed
from pipeline.store.learner_reader import LearnerStore

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from pipeline.experiments.base import Experiment
    from pipeline.experiments.settings import Variant
    from pipeline.learners.base import Learned
    from pipeline.learners.observer import Observer
    from pipeline.policies.family import Family


class StoredLearner(Trained):
    """One learner's results, as `study[label]` gives them.

    A setting is named by its row in `settings`, and a run by its number from 0. `steps` has the
    step of each checkpoint. What is not on disk is learned again when it is asked for.
    """

    def __init__(self, arrays: LearnerStore, components: Components) -> None:
        self.arrays, self.components = arrays, components
        self.label, self.steps, self.raced = arrays.label, arrays.steps, arrays.raced
        self._analyses: dict[str, Analysis] = {}

    @property
    def experiment(self) -> "Experiment":
        return self.components.experiment

    @property
    def has_weights(self) -> bool:
        return self.arrays.has_weights

    @property
    def settings(self) -> np.ndarray:
        """Structured (settings,), with a field for each parameter; NaN where it does not apply."""
        return self.arrays.settings

    @property
    def ran(self) -> np.ndarray:
        """(settings, runs): whether the cell was computed."""
        return self.arrays.ran

    @property
    def diverged_at(self) -> np.ndarray:
        """(settings, runs): the first step that left a value not finite, or -1."""
        return self.arrays.diverged_at

    def returns(self, objective: str) -> np.ndarray:
        """(settings, runs, checkpoints, episodes): NaN after a divergence, or if a race skipped it."""
        return self.arrays.returns(objective)

    def diagnostic(self, objective: str, name: str) -> np.ndarray:
        """(settings, runs, checkpoints), for a name in `diagnostics(objective)`."""
        return self.arrays.diagnostic(objective, name)

    def diagnostics(self, objective: str) -> list[str]:
        """The names of what the objective stores beside its returns, such as `cut_off`."""
        return self.arrays.diagnostics(objective)

    def analysis(self, objective: str | None = None) -> Analysis:
        """The chosen setting and its statistics. The default objective is the config's first."""
        if not (objective or self.arrays.store.objectives):
            raise UserError("nothing was evaluated; list `objectives` under `evaluation` for this")
        objective = objective or self.arrays.store.objectives[0]
        if objective not in self._analyses:
            self._analyses[objective] = analysis_of(self.arrays, objective)
        return self._analyses[objective]

    def where(self, **parameters: Any) -> np.ndarray:
        """The numbers of the settings with these values. Write `lambda_` for `lambda`.

        Features match by their name, or by a dict of some of their parameters. None matches
        where a parameter is unset or does not apply, and `{"times": 4}` a tied one's multiple.
        """
        return matching(self.label, self.settings, parameters)

    def setting(self, **parameters: Any) -> int:
        """The number of the one setting with these values."""
        found = self.where(**parameters)
        if not len(found):
            raise UserError(f"no setting of {self.label} has all of {parameters}")
        if len(found) > 1:
            rows = self.settings[found]
            swept = Design.of(self.arrays.store.config, self.label).swept
            names = [name for name in swept if name in (rows.dtype.names or ())]
            free = [name for name in names if len(np.unique(rows[name], axis=0)) > 1]
            raise UserError(
                f"{len(found)} settings of {self.label} have {parameters}; also give "
                f"{' and '.join(free or swept)}"
            )
        return int(found[0])

    def chosen(self, objective: str | None = None) -> int:
        """The number of the setting that the report shows."""
        if (analysis := self.analysis(objective)).undecided:
            raise UserError(
                f"no setting of {self.label} is chosen, as {analysis.objective} withholds every "
                "one's score; see study.warnings()"
            )
        return analysis.chosen

    def to_xarray(self, objective: str | None = None, settings: Any = None) -> "xr.DataArray":
        """Returns (setting, run, step, episode), with the swept parameters indexing `setting`."""
        return labelled.returns_array(self.analysis(objective), settings)

    def to_dataframe(self, settings: Any = None) -> "pd.DataFrame":
        """A row for each checkpoint of each cell that ran, with each objective's mean return.

        From a divergence on, that is -inf, or +inf where lower is better.
        """
        return labelled.returns_frame(self.analysis(), settings)

    def _checkpoints(self, setting: int, run: int) -> np.ndarray:
        row = self.arrays.stored_policy(setting, run)
        return self._learn(setting, run).weights[0] if row is None else row["weights"]

    def _statistics(self, setting: int, run: int) -> np.ndarray | None:
        if (row := self.arrays.stored_policy(setting, run)) is not None:
            return optional(row, STATISTICS)
        statistics = self._learn(setting, run).statistics
        return None if statistics is None else statistics[0]

    def series(self, setting: int, run: int) -> dict[str, np.ndarray]:
        """Curves of the training itself, such as `episode_reward` and `episode_length` online."""
        row = self.arrays.stored_policy(setting, run)
        if row is None and not self.has_weights:
            return {}
        if row is None:
            return {
                name: trimmed(series[0])
                for name, series in self._learn(setting, run).series.items()
            }
        names = [name for name in row.dtype.names or () if name.startswith(SERIES)]
        return {name.removeprefix(SERIES): trimmed(row[name]) for name in names}

    def folder(self, setting: int, run: int) -> Path:
        """The folder that an agent had as `self.folder` in this cell. It exists if the agent used it."""
        row = self.arrays.stored_policy(setting, run)
        if row is None or (name := optional(row, FOLDER)) is None:
            raise UserError(f"no agent has learned setting {setting} of {self.label} in run {run}")
        store = self.arrays.store
        return store.path.parents[store.name.count("/")] / str(name)

    def experience(self, setting: int, run: int) -> np.ndarray:
        """The transitions that the cell learned from. An online run is played again to get them."""
        if not self.arrays.store.online:
            return self.arrays.store.experience(run)
        self._require_weights()
        from pipeline.learners.observer import Observer

        recorded: dict[int, np.ndarray] = {}
        self._learn(setting, run, observer=Observer(record=recorded.__setitem__))
        if not recorded:
            raise UserError(f"{self.label} does not record its transitions")
        return recorded.popitem()[1]

    def _learn(self, setting: int, run: int, observer: "Observer | None" = None) -> "Learned":
        store = self.arrays.store
        if not self.ran.any():
            raise UserError(f"{self.label} has learned nothing yet; run `snakemake learn`")
        experiment, then = self.experiment, store.manifest["code"]
        number, row = experiment.grids[self.label].locate(setting)
        variant = experiment.grids[self.label].variants[number]
        if (
            variant.identity not in then["learners"]
            or then["experience"] != experiment.code["experience"]
        ):
            raise UserError(
                "this has to be learned again, but the code has changed since these results were "
                "made; run snakemake to bring them up to date"
            )
        self._check_built(variant)
        runs = [range(experiment.runs)[run]]
        training = experiment.training(variant, variant.values[[row]], runs, store.experience)
        learned = next(experiment.train(variant, dataclasses.replace(training, observer=observer)))
        if expected := self.arrays.weights_checksum(setting, run):
            folder = Layout(store.path).evaluations(self.label)
            checksums.verify(
                learned.weights[0], self.steps, learned.diverged_at[0], expected, folder
            )
        return learned

    def family(self, setting: int = 0, run: int = 0) -> "Family":
        grid = self.experiment.grids[self.label]
        self._check_built(grid.variants[grid.locate(setting)[0]])
        return super().family(setting, run)

    def _check_built(self, variant: "Variant") -> None:
        """Refuse a cell whose components now come out otherwise, as after an edit of their data."""
        from pipeline.grid.reasons import build_changes

        experiment = self.experiment
        then = self.arrays.store.manifest.get("provenance", {}).get("built", {})
        keys = then.keys() & {experiment.construction_key(), experiment.construction_key(variant)}
        now = experiment.built if keys else {}
        for changed in build_changes({key: then[key] for key in keys}, now):
            raise UserError(
                f"since these results were made, {changed}; put it back, or run snakemake to bring "
                "them up to date"
            )

    def __repr__(self) -> str:
        settings, runs = self.ran.shape
        return (
            f"<{self.label!r}: {settings} settings x {runs} runs x {len(self.steps)} checkpoints>"
        )

    def _repr_html_(self) -> str:
        import pandas as pd

        sweep = self.arrays.store.config["learners"][self.label]
        values = {name: ", ".join(map(str, values)) for name, values in sweep.items()}
        table = pd.Series(values).to_frame().to_html(header=False)
        diverged = np.count_nonzero(self.diverged_at >= 0)
        cells = f"{np.count_nonzero(self.ran):,} cells ran, and {diverged:,} diverged"
        return f"<p>{html.escape(repr(self)[1:-1])}; {cells}</p>{table}"
