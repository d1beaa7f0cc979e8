"""The summary, the figures and the page."""

from pipeline.grid.jobs import Job
from pipeline.grid.survey import report_digest
from pipeline.report import overview
from pipeline.report.page import write_report
from pipeline.results.study import Study
from pipeline.stages.aggregate.publish import turn
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.progress import say
from pipeline.store import files, lock
from pipeline.store import manifest as manifests
from pipeline.store.ledger import ExperimentLedger


def run(context: Context, job: Job) -> None:
    layout = context.layout
    with turn(context):
        ledger = ExperimentLedger(layout)
        manifest = ledger.manifest
        with files.temporary(layout.report) as draft:
            draft.mkdir()
            write_report(Study(layout.root), draft, context.threads)
            checksums = {path.name: files.checksum(path) for path in sorted(draft.iterdir())}
            names = sorted(checksums, key=lambda name: name == layout.page.name)
            drafts = {layout.report / name: draft / name for name in names}
            ledger.place(drafts)
            ledger.retire(path for path in ledger.owned(layout.report) if path not in drafts)
        manifest["report"] = {"digest": report_digest(manifest["state"]), "files": checksums}
        # The manifest comes last: a job that is killed before it runs again, index and all.
        with lock.turn(layout.root.parent):
            overview.write_overview(layout, manifest)
            manifests.write(layout, manifest)
    say(f"{context.experiment.name}: open {layout.report / 'index.html'}")
