"""Stage four: the summary, the figures and the page."""

from pipeline.grid.jobs import Job
from pipeline.grid.survey import report_digest
from pipeline.report import overview
from pipeline.report.page import write_report
from pipeline.results import Results
from pipeline.stages.context import Context
from pipeline.stages.progress import say
from pipeline.stages.publish import publish, supersede, turn
from pipeline.store import files
from pipeline.store import manifest as manifests


def run(context: Context, job: Job) -> None:
    layout = context.layout
    with turn(context), files.temporary(layout.root) as draft:
        manifest = publish(context)
        draft.mkdir()
        write_report(Results(layout.root), draft)
        checksums = {path.name: files.checksum(path) for path in sorted(draft.iterdir())}
        supersede(layout, layout.report)
        draft.replace(layout.report)
        manifest["report"] = {"digest": report_digest(manifest["state"]), "files": checksums}
        # The manifest comes last: a job that is killed before it runs again, index and all.
        with overview.turn(layout.root.parent):
            overview.write_overview(layout, manifest)
            manifests.write(layout, manifest)
    say(f"{context.experiment.name}: open {layout.report / 'index.html'}")
