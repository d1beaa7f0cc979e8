"""The summary, the figures and the page."""

from pipeline.grid.jobs import Job
from pipeline.grid.survey import report_digest
from pipeline.report import overview
from pipeline.report.page import write_report
from pipeline.results.study import Study
from pipeline.stages.aggregate.publish import turn
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.progress import say
from pipeline.store import lock
from pipeline.store import manifest as manifests
from pipeline.store.ledger import ExperimentLedger


def run(context: Context, job: Job) -> None:
    layout = context.layout
    with turn(context):
        ledger = ExperimentLedger(layout)
        manifest = ledger.manifest
        checksums = ledger.place_report(
            lambda draft: write_report(Study(layout.root), draft, context.threads)
        )
        manifest["report"] = {"digest": report_digest(manifest["state"]), "files": checksums}
        # The manifest comes last: a job that is killed before it runs again, index and all.
        with lock.turn(layout.results):
            overview.write_overview(layout, manifest)
            manifests.write(layout, manifest)
    say(f"{context.experiment.name}: open {layout.report / 'index.html'}")
