"""Stage four: the summary, the figures and the page."""

import sys

from pipeline.grid.jobs import Job
from pipeline.grid.survey import report_digest
from pipeline.report.page import write_report
from pipeline.stages.context import Context
from pipeline.stages.publish import publish, supersede, turn
from pipeline.stats.findings import Findings
from pipeline.store import files
from pipeline.store import manifest as manifests


def run(context: Context, job: Job) -> None:
    layout = context.layout
    with turn(context), files.temporary(layout.root) as draft:
        manifest = publish(context)
        draft.mkdir()
        write_report(Findings(layout.root), draft)
        checksums = {path.name: files.checksum(path) for path in sorted(draft.iterdir())}
        supersede(layout, layout.report)
        draft.replace(layout.report)
        manifest["report"] = {"digest": report_digest(manifest["state"]), "files": checksums}
        manifests.write(layout, manifest)
    print(f"{context.experiment.name}: open {layout.report / 'index.html'}", file=sys.stderr)
