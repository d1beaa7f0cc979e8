"""What `pipeline.load` returns. Numba and the components load only for what must be computed."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.stats.findings import Findings
from pipeline.store.layout import SERIES
from pipeline.store.reader import LearnerStore

if TYPE_CHECKING:
    from pipeline.grid.experiment import Experiment
    from pipeline.learners.base import Learned
    from pipeline.policies.acting import Policy


class Study(Findings):
    """An experiment's results, by learner: `study["ace-direct"]`."""

    def learner(self, label: str) -> "LearnerResults":
        return LearnerResults(self, label)

    @functools.cached_property
    def experiment(self) -> "Experiment":
        """The components that made these results."""
        from pipeline.grid.stored import stored_experiment

        return stored_experiment(self)

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {self.runs} runs; learners {', '.join(self)}>"


class LearnerResults(LearnerStore):
    store: Study

    def weights(self, setting: int, run: int) -> np.ndarray:
        """(checkpoints, actions, features). Weights that were not kept are learned again."""
        row = self.stored_policy(setting, run)
        return self._learn(setting, run).weights[0] if row is None else row["weights"]

    def series(self, setting: int, run: int) -> dict[str, np.ndarray]:
        """Curves of the training itself, such as `episode_reward` and `episode_length` online."""
        row = self.stored_policy(setting, run)
        if row is None:
            return {name: series[0] for name, series in self._learn(setting, run).series.items()}
        names = [name for name in row.dtype.names or () if name.startswith(SERIES)]
        ends = {name: np.flatnonzero(~np.isnan(row[name])).max(initial=-1) + 1 for name in names}
        return {name.removeprefix(SERIES): row[name][: ends[name]] for name in names}

    def experience(self, setting: int, run: int) -> np.ndarray:
        """The transitions that the cell learned from. An online run is played again to get them."""
        if not self.store.online:
            return self.store.experience(run)
        from pipeline.learners.observer import Observer

        recorded: dict[int, np.ndarray] = {}
        self._learn(setting, run, observer=Observer(record=recorded.__setitem__))
        if not recorded:
            raise UserError(f"{self.label} does not record its transitions")
        return recorded.popitem()[1]

    def policy(
        self,
        setting: int,
        run: int,
        checkpoint: int = -1,
        greedy: bool = False,
        seed: int | None = None,
    ) -> "Policy":
        """A checkpoint as a function from a Gymnasium observation to an action."""
        from pipeline.policies.acting import Policy

        experiment = self.store.experiment
        grid, environment = experiment.grids[self.label], experiment.new_source().environment
        family = grid.variants[grid.locate(setting)[0]].family(environment)
        return Policy(family, self.weights(setting, run)[checkpoint], environment, greedy, seed)

    def _learn(self, setting: int, run: int, **changes: Any) -> "Learned":
        if not self.ran.any():
            raise UserError(f"{self.label} has learned nothing yet; run `snakemake learn`")
        experiment, then = self.store.experiment, self.store.manifest["code"]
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
        runs = [range(experiment.runs)[run]]
        training = experiment.training(variant, variant.values[[row]], runs, self.store.experience)
        return next(variant.learner.train(dataclasses.replace(training, **changes)))

    def __repr__(self) -> str:
        settings, runs = self.ran.shape
        return (
            f"<{self.label!r}: {settings} settings x {runs} runs x {len(self.steps)} checkpoints>"
        )
