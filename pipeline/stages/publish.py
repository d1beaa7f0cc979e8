"""Describes what is finished: each learner's index and performance table, then the manifest."""

import contextlib
import importlib.metadata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import Job
from pipeline.grid.survey import State, Survey, report_digest
from pipeline.objectives.base import Objective
from pipeline.stages.context import Context
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout, record_dtype, records
from pipeline.store.shards import Found

PACKAGES = ("offtrace", "numpy", "numba", "scipy", "gymnasium", "snakemake", "joblib", "matplotlib")


def run(context: Context, job: Job) -> None:
    with turn(context):
        publish(context)


@contextlib.contextmanager
def turn(context: Context) -> Iterator[None]:
    """The right to replace the manifest, the tables and the report."""
    context.layout.root.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(context.layout.root / ".lock"):
        context.plan.check_current()
        yield


def publish(context: Context, chosen: Mapping[str, list[int]] | None = None) -> manifests.Manifest:
    """With `chosen`, only the policy shards that hold those settings of each learner are listed."""
    experiment, layout = context.experiment, context.layout
    survey = Survey(experiment, context.plan.results)
    state, old = State(survey), manifests.read(layout) or {}
    tables = {label: _Tables(survey, label, state) for label in experiment.grids}
    unchanged = old.get("state") == state.digest()
    if chosen is None and unchanged and old["chosen"]:
        if all(tables[label].has_weights(kept) for label, kept in old["chosen"].items()):
            chosen = old["chosen"]
    learners = {label: tables[label].write(chosen[label] if chosen else None) for label in tables}

    report = old.get("report") if unchanged else None
    if not (report and report["digest"] == report_digest(old["state"])):
        report = None
        supersede(layout, layout.report)
    current = {layout.performance(label): entry["performance"] for label, entry in learners.items()}
    for path in layout.performance_files():
        if not current.get(path):
            supersede(layout, path)
    for path, table in current.items():
        if table:
            files.link(layout.root / table, path)

    experience = map(survey.experience, range(experiment.runs))
    manifest = {
        "name": experiment.name,
        "seed": experiment.seed,
        "config": experiment.config,
        "plugins": context.plan.plugins,
        "versions": _versions(),
        "code": experiment.code,
        "state": state.digest(),
        "checkpoints": experiment.checkpoints.tolist(),
        "experience": [path and _relative(layout, path) for path in experience],
        "learners": learners,
        "chosen": chosen,
        "report": report,
    }
    manifests.write(layout, manifest)
    return manifest


def _versions() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def _relative(layout: Layout, path: Path) -> str:
    return path.relative_to(layout.root).as_posix()


def supersede(layout: Layout, path: Path) -> None:
    """Take an outdated file with a fixed name out of sight."""
    if path.exists():
        layout.superseded.mkdir(exist_ok=True)
        files.remove(layout.superseded / path.name)
        path.replace(layout.superseded / path.name)


class _Places:
    """Where each cell of a learner lies among the shards of one kind."""

    def __init__(self, settings: int, runs: int) -> None:
        self.paths: list[Path] = []
        self.shard = np.full((settings, runs), -1, np.int32)
        self.row = np.zeros((settings, runs), np.int32)

    def add(self, found: Found, positions: np.ndarray, run: int) -> None:
        self.shard[positions, run] = np.where(found.missing, -1, found.shard + len(self.paths))
        self.row[positions, run] = found.row
        self.paths += found.paths

    def groups(self, settings: slice) -> Iterator[tuple[Path, tuple[np.ndarray, ...], np.ndarray]]:
        """Each shard that holds some of these settings: the cells, and their rows in it."""
        shard, row = self.shard[settings], self.row[settings]
        order = np.argsort(shard, axis=None)
        numbers, starts = np.unique(shard.ravel()[order], return_index=True)
        for number, members in zip(numbers, np.split(order, starts[1:]), strict=True):
            if number >= 0:
                cells = np.unravel_index(members, shard.shape)
                yield self.paths[number], cells, row[cells]


class _Tables:
    def __init__(self, survey: Survey, label: str, state: State) -> None:
        self.experiment, self.layout, self.label = survey.experiment, survey.layout, label
        grid = self.experiment.grids[label]
        self.parameters, self.shape = grid.columns(), (grid.count, self.experiment.runs)
        self.policies = _Places(*self.shape)
        self.returns = {name: _Places(*self.shape) for name in self.experiment.objectives}
        for variant, run, cells in survey.everything(label):
            state.add(cells)
            self.policies.add(cells.policies, grid.positions[variant], run)
            for name, found in cells.returns.items():
                self.returns[name].add(found, grid.positions[variant], run)

    def has_weights(self, settings: list[int]) -> bool:
        return bool((self.policies.shard[settings] >= 0).all())

    def write(self, kept: list[int] | None) -> dict[str, Any]:
        layout, (count, runs) = self.layout, self.shape
        index = records(
            self.parameters, ran=("?", (runs,)), diverged_at=("<i8", (runs,)),
            shard=("<i4", (runs,)), row=("<i4", (runs,)),
        )  # fmt: skip
        index["diverged_at"] = -1
        evaluations = [path for places in self.returns.values() for path in places.paths]
        for path in evaluations:
            files.verify(path)
        for places in [*self.returns.values(), self.policies]:
            for path, cells, rows in places.groups(slice(None)):
                if not index["ran"][cells].all():
                    index["diverged_at"][cells] = np.load(path, mmap_mode="r")["diverged_at"][rows]
                    index["ran"][cells] = True
        shard = self.policies.shard
        listed = np.setdiff1d(shard if kept is None else shard[kept], [-1])
        index["shard"] = np.where(np.isin(shard, listed), np.searchsorted(listed, shard), -1)
        index["row"] = self.policies.row

        performance = None
        if all((places.shard >= 0).all() for places in self.returns.values()):
            stem, chunks = f"{self.label}-performance", self._performance(index["diverged_at"])
            performance = _relative(layout, files.write_array(layout.tables, stem, count, chunks))
        return {
            "index": _relative(
                layout, files.write_array(layout.tables, f"{self.label}-index", count, [index])
            ),
            "performance": performance,
            "policies": [_relative(layout, self.policies.paths[number]) for number in listed],
            "evaluations": [_relative(layout, path) for path in evaluations],
        }

    def _performance(self, diverged_at: np.ndarray) -> Iterator[np.ndarray]:
        steps, (count, runs) = self.experiment.checkpoints, self.shape
        fields: dict[str, Any] = {"steps": ("<i8", steps.shape), "diverged_at": ("<i8", (runs,))}
        for name, spec in self.experiment.objectives.items():
            fields[name] = ("<f8", (runs, len(steps), Objective.create(spec).samples))
            fields[f"{name}.cut_off"] = ("<f8", (runs, len(steps)))
        batch = max(BUFFER_BYTES // record_dtype(self.parameters, **fields).itemsize, 1)
        for first in range(0, count, batch):
            settings = slice(first, first + batch)
            table = records(
                {name: column[settings] for name, column in self.parameters.items()}, **fields
            )
            table["steps"], table["diverged_at"] = steps, diverged_at[settings]
            for name, places in self.returns.items():
                for path, cells, rows in places.groups(settings):
                    shard = np.load(path, mmap_mode="r")
                    table[name][cells] = shard["returns"][rows]
                    table[f"{name}.cut_off"][cells] = shard["cut_off"][rows]
            yield table
