"""Stored results, and what can be computed from them. Numba and the components load on demand."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.results.findings import Findings
from pipeline.results.trained import Trained
from pipeline.store import checksums
from pipeline.store.layout import SERIES, Layout, trimmed
from pipeline.store.reader import LearnerStore

if TYPE_CHECKING:
    from pipeline.config.experiment import Experiment
    from pipeline.environments.base import Environment
    from pipeline.learners.base import Learned
    from pipeline.playing import Probabilities
    from pipeline.results.references import Reference


class Results(Findings):
    def learner(self, label: str) -> "LearnerResults":
        return LearnerResults(self, label)

    @functools.cached_property
    def experiment(self) -> "Experiment":
        """The components that made these results."""
        from pipeline.results.experiment import stored_experiment

        return stored_experiment(self)

    @functools.cached_property
    def environment(self) -> "Environment":
        return self.experiment.new_source().environment

    def references(self, objective: str | None = None) -> list["Reference"]:
        """What the behaviour and a random policy score, where that can be known."""
        return self._references(objective or self.objectives[0])

    @functools.cached_property
    def _references(self) -> Callable[[str], list["Reference"]]:
        from pipeline.results.references import references

        return functools.cache(functools.partial(references, self.experiment, self.experience))

    def behaviour(self) -> "Probabilities":
        """The policy that made the experience, such as the expert."""
        from pipeline.results.references import has_behaviour

        source = self.experiment.source
        if not has_behaviour(source):
            raise UserError(f"experience {source.name} has no behaviour that could act")
        return source.behaviour


class LearnerResults(LearnerStore, Trained):
    store: Results

    @property
    def experiment(self) -> "Experiment":
        return self.store.experiment

    def weights(self, setting: int, run: int) -> np.ndarray:
        """(checkpoints, actions, features). Weights that were not kept are learned again."""
        row = self.stored_policy(setting, run)
        return self._learn(setting, run).weights[0] if row is None else row["weights"]

    def series(self, setting: int, run: int) -> dict[str, np.ndarray]:
        """Curves of the training itself, such as `episode_reward` and `episode_length` online."""
        row = self.stored_policy(setting, run)
        if row is None:
            return {
                name: trimmed(series[0])
                for name, series in self._learn(setting, run).series.items()
            }
        names = [name for name in row.dtype.names or () if name.startswith(SERIES)]
        return {name.removeprefix(SERIES): trimmed(row[name]) for name in names}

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
        learned = next(variant.learner.train(dataclasses.replace(training, **changes)))
        if expected := self.weights_checksum(setting, run):
            folder = Layout(self.store.path).evaluations(self.label)
            checksums.verify(
                learned.weights[0], self.steps, learned.diverged_at[0], expected, folder
            )
        return learned
