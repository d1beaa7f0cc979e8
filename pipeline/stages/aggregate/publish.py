"""Describes what is finished: each learner's tables, then the manifest."""

import contextlib
import importlib.metadata
from collections.abc import Iterator, Mapping

from pipeline.experiments.base import Experiment
from pipeline.grid.jobs import Job
from pipeline.grid.survey import State, report_digest
from pipeline.stages.aggregate.tables import Tables
from pipeline.stages.runtime.context import Context
from pipeline.store import files, lock
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout
from pipeline.store.ledger import ExperimentLedger, IndexLedger

PACKAGES = ("offtrace", "numpy", "numba", "scipy", "gymnasium", "snakemake", "jax", "ale-py")
DESCRIBED = ("samples", "diagnostics", "lower_is_better", "quantity")
"""What the manifest says of each objective, so that results can be read without its code."""


def run(context: Context, job: Job) -> None:
    with turn(context):
        publish(context)


@contextlib.contextmanager
def turn(context: Context) -> Iterator[None]:
    """Hold the lock under which the manifest, the tables and the report may be replaced."""
    with lock.turn(context.layout.root):
        context.plan.check_current()
        context.refresh()
        yield


def publish(context: Context, chosen: Mapping[str, list[int]] | None = None) -> manifests.Manifest:
    """Write the tables and the manifest for what is finished, and retire what that outdates.

    With `chosen`, only the policy shards that hold those settings of each learner are listed.
    """
    experiment, layout, survey = context.experiment, context.layout, context.survey
    ledger = ExperimentLedger(layout)
    ledger.check([layout.manifest, *map(layout.performance, experiment.grids)])
    state, old = State(survey), ledger.manifest
    tables = {label: Tables(context, label, state) for label in experiment.grids}
    unchanged = old.get("state") == state.digest()
    earlier = old["chosen"] if unchanged else None
    if (
        not chosen
        and earlier
        and all(tables[label].has_weights(earlier[label]) for label in tables)
    ):
        chosen = earlier
    entries = old["learners"] if unchanged else {}
    learners = {
        label: tables[label].write(chosen[label] if chosen else None, entries.get(label, {}))
        for label in tables
    }

    report = old["report"] if unchanged else None
    if not (report and report["digest"] == report_digest(old["state"])):
        report = None
        retire_report(layout, ledger)
    current = {layout.performance(label): entry["performance"] for label, entry in learners.items()}
    ledger.retire(path for path in ledger.owned(layout.performances) if not current.get(path))
    for path, table in current.items():
        if table:
            with files.linked(layout.root / table, path.parent) as draft:
                ledger.place({path: draft}, survey.inputs(path))
    exports = ledger.owned(layout.all_experience) + ledger.owned(layout.root / "policies")
    ledger.retire(
        path for path in exports
        if path not in survey.derived or ledger.inputs(path) != survey.inputs(path)
    )  # fmt: skip

    runs = range(0 if experiment.source.online else experiment.runs)
    notes = map(survey.notes, runs if experiment.source.keeps_notes else ())
    manifest = {
        "name": experiment.name,
        "seed": experiment.seed,
        "config": experiment.config,
        "plugins": context.plan.plugins,
        "versions": _versions(experiment),
        "code": experiment.code,
        "provenance": experiment.provenance,
        "state": state.digest(),
        "checkpoints": experiment.checkpoints.tolist(),
        "light": [
            experiment.checkpoints[experiment.light.checkpoints].tolist(),
            experiment.light.samples,
        ],
        "objectives": {
            name: {key: getattr(objective, key) for key in DESCRIBED}
            for name, objective in experiment.scorers.items()
        },
        "experience": [path and layout.relative(path) for path in map(survey.experience, runs)],
        "notes": [path and layout.relative(path) for path in notes],
        "learners": learners,
        "chosen": chosen,
        "report": report,
    }
    if not old:
        ledger.retire([layout.manifest, layout.conditions])
    manifests.write(layout, manifest)
    context.used.update(layout.root / name for name in manifests.listed(manifest))
    context.used.add(layout.manifest)
    return manifest


def _versions(experiment: Experiment) -> dict[str, str]:
    learners, versions = dict.fromkeys(variant.learner for variant in experiment.variants), {}
    for package in (*PACKAGES, *(name for one in learners for name in one.libraries())):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def retire_report(layout: Layout, ledger: ExperimentLedger) -> None:
    """Take an outdated report out of sight, with the index that quotes it."""
    if report := ledger.owned(layout.report):
        with lock.turn(layout.results):
            if IndexLedger(layout).owns(layout.overview):
                layout.overview.unlink()
            else:
                IndexLedger(layout).retire([layout.overview])
        for path in ledger.owned(layout.superseded / "report"):
            path.unlink()
        ledger.retire(sorted(report, key=lambda path: path != layout.page))
        with contextlib.suppress(OSError):
            layout.report.rmdir()  # unless it is a link, or holds files of the user's
