"""Which of an experiment's cells are on disk, and where."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.core.sources import module_digest
from pipeline.experiments.base import Experiment
from pipeline.experiments.settings import Variant
from pipeline.store import agent_inputs
from pipeline.store.layout import Layout
from pipeline.store.shards import Found, ShardIndex

WRITERS = {
    "performance": "pipeline.stages.aggregate.tables",
    "policies": "pipeline.stages.learn.export",
    "experience": "pipeline.stages.generate.export",
}
"""The module that writes each kind of derived array, which is written again when that changes."""


class Cells(NamedTuple):
    """Where the weights and each objective's returns lie, for some settings of a variant in one run."""

    policies: Found
    returns: dict[str, Found]

    @property
    def unevaluated(self) -> np.ndarray:
        """Where there is no objective, a cell is finished once it is learned."""
        return np.any([found.missing for found in self.returns.values() or [self.policies]], axis=0)


class Survey:
    """Looks up an experiment's experience, weights and returns among the shards on disk."""

    def __init__(
        self, experiment: Experiment, results: Path, shards: ShardIndex | None = None
    ) -> None:
        """By default it looks in the folders of the experiment's present learners alone."""
        self.experiment = experiment
        self.layout = layout = Layout(results / experiment.name, results)
        experiment.cells_folder = layout.cells.absolute()
        experiment.on_read = functools.partial(agent_inputs.record, layout)
        kinds = (layout.policies, layout.evaluations)
        own = [kind(label) for label in experiment.grids for kind in kinds]
        self.folders = [layout.experience, layout.notes, *own]
        self.shards = shards or ShardIndex(self.folders)

    def keys(self) -> Iterator[str]:
        """The keys of all the shards that the experiment could use."""
        experiment = self.experiment
        variants = [variant for grid in experiment.grids.values() for variant in grid.variants]
        for run in range(experiment.runs):
            yield from (experiment.inputs["experience"][run], notes_key(experiment, run))
            for variant in variants:
                yield experiment.policy_key(variant, run)
                for name in experiment.objectives:
                    for fidelity in (experiment.light, experiment.full):
                        yield experiment.returns_key(variant, run, name, fidelity)

    @functools.cached_property
    def derived(self) -> dict[Path, tuple[str, str]]:
        """The arrays with fixed names that are made from shards: their kind, and their learner."""
        layout, labels = self.layout, self.experiment.grids
        found = {layout.performance(label): ("performance", label) for label in labels}
        weighted = (label for label, grid in labels.items() if grid.stores_weights)
        found |= {layout.all_policies(label): ("policies", label) for label in weighted}
        online = self.experiment.source.online
        return found | ({} if online else {layout.all_experience: ("experience", "")})

    def inputs(self, path: Path) -> str:
        """A digest of all that one of the `derived` arrays depends on."""
        (kind, label), experiment = self.derived[path], self.experiment
        code = module_digest(WRITERS[kind])
        if kind == "experience":
            return digest(code, experiment.inputs["experience"])
        grid, raced = experiment.grids[label], experiment.races(label)
        cells = [(variant, run) for variant in grid.variants for run in range(experiment.runs)]
        keys = [experiment.policy_key(*cell) for cell in cells]
        if kind == "performance" or raced:
            fidelities = [experiment.light, experiment.full] if raced else [experiment.full]
            scored = [(name, fidelity) for name in experiment.objectives for fidelity in fidelities]
            keys += [experiment.returns_key(*cell, *how) for cell in cells for how in scored]
        race = raced and [experiment.config[key] for key in ("selection_runs", "rank_by")]
        return digest(code, list(grid.sweep.items()), grid.design.links, keys, race)

    def experience(self, run: int) -> Path | None:
        return self.shards.first(self.experiment.inputs["experience"][run], self.layout.experience)

    def notes(self, run: int) -> Path | None:
        return self.shards.first(notes_key(self.experiment, run), self.layout.notes)

    def generated(self, run: int) -> bool:
        source = self.experiment.source
        return source.online or bool(
            self.experience(run) and (not source.keeps_notes or self.notes(run))
        )

    def cells(
        self,
        label: str,
        variant: Variant,
        values: np.ndarray,
        runs: Iterable[int],
        light: bool = False,
    ) -> Iterator[Cells]:
        """A full evaluation also serves for a light one."""
        experiment = self.experiment
        policies = self.shards.finder(variant.names, values, self.layout.policies(label))
        returns = self.shards.finder(variant.names, values, self.layout.evaluations(label))
        fidelities = [experiment.light, experiment.full] if light else [experiment.full]
        for run in runs:
            yield Cells(
                policies([experiment.policy_key(variant, run)]),
                {
                    name: returns(
                        [experiment.returns_key(variant, run, name, d) for d in fidelities]
                    )
                    for name in experiment.objectives
                },
            )

    def everything(self, label: str, light: bool = False) -> Iterator[tuple[int, int, Cells]]:
        """The variant's number, the run and the stored cells, for each variant and run of a learner."""
        runs = range(self.experiment.runs)
        for number, variant in enumerate(self.experiment.grids[label].variants):
            for run, cells in enumerate(self.cells(label, variant, variant.values, runs, light)):
                yield number, run, cells

    def unlearned(self, label: str, cells: Cells) -> np.ndarray:
        """The cells that learning has to store. Without weights, a new score needs a new training."""
        experiment, missing = self.experiment, [cells.policies.missing]
        for name, found in () if experiment.grids[label].stores_weights else cells.returns.items():
            missing += [] if experiment.scorers[name].from_training else [found.missing]
        return np.any(missing, axis=0)


def notes_key(experiment: Experiment, run: int) -> str:
    return digest(experiment.inputs["experience"][run], "notes")


class State:
    """Sums up a config, its code and what is finished. A manifest is current while it matches."""

    def __init__(self, survey: Survey) -> None:
        experiment = self.experiment = survey.experiment
        self.counts = [sum(map(survey.generated, range(experiment.runs))), 0, 0]

    def add(self, cells: Cells) -> None:
        """Count the cells of a learner that is not raced."""
        if self.experiment.keeps_all:
            self.counts[1] += int(np.count_nonzero(~cells.policies.missing))
        self.counts[2] += int(np.count_nonzero(~cells.unevaluated))

    def digest(self) -> str:
        experiment = self.experiment
        order = [[label, *grid.sweep] for label, grid in experiment.grids.items()]
        drawing = fingerprint(type(experiment.source.environment).draw)
        code = [experiment.code, drawing, module_digest("pipeline.stages.aggregate.publish")]
        given = [experiment.name, experiment.seed, experiment.config, experiment.inputs]
        return digest(given, experiment.built, order, code, self.counts)


def report_digest(state: str) -> str:
    return digest(state, module_digest("pipeline.stages.aggregate.report"))
