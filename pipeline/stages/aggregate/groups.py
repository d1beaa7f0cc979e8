"""For an experiment that has `vary`, or a suite: the list of its parts, and the report over them."""

import json

from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.grid.varied import summary_digest
from pipeline.stages.aggregate.publish import retire_report
from pipeline.stages.runtime.progress import say
from pipeline.store import files, lock
from pipeline.store.conditions import Index
from pipeline.store.layout import Layout
from pipeline.store.ledger import ExperimentLedger


def run(plan: FrozenPlan, job: Job) -> None:
    layout, index = Layout(plan.results / job.experiment), plan.varied[job.experiment]
    with lock.turn(layout.root):
        plan.check_current()
        (_publish if job.rule == "publish" else _report)(layout, ExperimentLedger(layout), index)


def _publish(layout: Layout, ledger: ExperimentLedger, index: Index) -> None:
    """Runs before any condition changes. It also retires what the folder showed without `vary`."""
    ledger.check([layout.conditions])
    retire_report(layout, ledger)
    for arrays in (layout.performances, layout.all_experience, layout.root / "policies"):
        ledger.retire(ledger.owned(arrays))
    ledger.retire([layout.manifest] if ledger.manifest else [])
    _write(layout, ledger, index)


def _report(layout: Layout, ledger: ExperimentLedger, index: Index) -> None:
    from pipeline.report import overview, suite, varied
    from pipeline.results.varied import load

    study = load(layout.root)
    if "suite" in index:
        checksums = ledger.place_report(lambda draft: suite.write_report(study, draft))
    else:
        written = index["written"]
        checksums = ledger.place_report(lambda draft: varied.write_report(study, written, draft))
    state = summary_digest(index, [part.manifest for part in study.values()])
    index = index | {"report": {"digest": state, "files": checksums}}
    with lock.turn(layout.results):
        overview.write_overview(layout, index)
        _write(layout, ledger, index)
    say(f"{study.name}: open {layout.page}")


def _write(layout: Layout, ledger: ExperimentLedger, index: Index) -> None:
    with files.temporary(layout.root) as draft:
        draft.write_text(json.dumps(index, indent=1), encoding="utf-8")
        ledger.place({layout.conditions: draft})
