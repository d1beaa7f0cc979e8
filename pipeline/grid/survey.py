"""Which of an experiment's cells are on disk, and where."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.fingerprint import PACKAGE, digest, source_digest
from pipeline.grid.experiment import Experiment
from pipeline.grid.settings import Variant
from pipeline.store.layout import Layout
from pipeline.store.shards import Found, Shelf


class Cells(NamedTuple):
    """One run of some settings of a variant."""

    policies: Found
    returns: dict[str, Found]

    @property
    def unevaluated(self) -> np.ndarray:
        return np.any([found.missing for found in self.returns.values()], axis=0)


class Survey:
    def __init__(self, experiment: Experiment, results: Path, shelf: Shelf | None = None) -> None:
        """By default it looks in the folders of the experiment's present learners alone."""
        self.experiment = experiment
        self.layout = layout = Layout(results / experiment.name)
        kinds = (layout.policies, layout.evaluations)
        own = [layout.experience, *(kind(label) for label in experiment.grids for kind in kinds)]
        self.shelf = shelf or Shelf(own)

    def experience(self, run: int) -> Path | None:
        return self.shelf.first(self.experiment.experience_keys[run], self.layout.experience)

    def cells(
        self, label: str, variant: Variant, values: np.ndarray, runs: range
    ) -> Iterator[Cells]:
        experiment = self.experiment
        policies = self.shelf.finder(variant.names, values, self.layout.policies(label))
        returns = self.shelf.finder(variant.names, values, self.layout.evaluations(label))
        for run in runs:
            yield Cells(
                policies(experiment.policy_key(variant, run)),
                {
                    name: returns(experiment.returns_key(variant, run, spec))
                    for name, spec in experiment.objectives.items()
                },
            )

    def everything(self, label: str) -> Iterator[tuple[int, int, Cells]]:
        """For each variant (by its number) and each run of a learner."""
        runs = range(self.experiment.runs)
        for number, variant in enumerate(self.experiment.grids[label].variants):
            for run, cells in enumerate(self.cells(label, variant, variant.values, runs)):
                yield number, run, cells


class State:
    """Sums up a config, its code and what is finished. A manifest is current while it matches."""

    def __init__(self, survey: Survey) -> None:
        experiment = self.experiment = survey.experiment
        self.counts = [sum(bool(survey.experience(run)) for run in range(experiment.runs)), 0, 0]

    def add(self, cells: Cells) -> None:
        if self.experiment.config["keep_policies"] == "all":
            self.counts[1] += int(np.count_nonzero(~cells.policies.missing))
        self.counts[2] += int(np.count_nonzero(~cells.unevaluated))

    def digest(self) -> str:
        experiment = self.experiment
        order = [[label, *grid.sweep] for label, grid in experiment.grids.items()]
        code = [experiment.code, source_digest(f"{PACKAGE}/stages/publish.py")]
        return digest(
            experiment.name, experiment.seed, experiment.config, order, code,
            experiment.experience_keys, self.counts,
        )  # fmt: skip


def report_digest(state: str) -> str:
    return digest(state, source_digest(f"{PACKAGE}/stages/aggregate.py"))
