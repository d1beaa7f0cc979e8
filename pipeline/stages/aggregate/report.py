"""The summary, the figures and the page."""

import os
from pathlib import Path

from pipeline.grid.jobs import Job
from pipeline.grid.survey import report_digest
from pipeline.report import gallery, overview
from pipeline.report.drawing import Figures
from pipeline.report.page import Page
from pipeline.results.study import Study
from pipeline.stages.aggregate.publish import turn
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.progress import Activity, say
from pipeline.store import lock
from pipeline.store import manifest as manifests
from pipeline.store.ledger import ExperimentLedger


def run(context: Context, job: Job) -> None:
    layout, name = context.layout, context.experiment.name
    with turn(context):
        ledger, study = ExperimentLedger(layout), Study(layout.root)
        manifest, page = ledger.manifest, Page(study)
        earlier = [] if job.afresh else [layout.report, layout.superseded / layout.report.name]
        figures = Figures(study, gallery.plan(study), earlier, full=job.rule == "full_report")
        ledger.check(layout.report / file for file in figures.names())
        if ledger.owns(layout.page):
            say(f"{name}: report: drawing figures")
        else:
            ledger.place_report(page.write)
            say(f"{name}: report: wrote the conclusion, tables and explorer; drawing figures")

        def write(draft: Path) -> None:
            references = {one: gallery.reference_inputs(study, one) for one in study.objectives}
            with Activity(f"{name}: report", figures.progress):
                figures.draw(draft, context.threads, references)
            page.write(draft, figures)

        manifest["report"] = {
            "digest": report_digest(manifest["state"]),
            "files": ledger.place_report(write),
            "full": figures.full and not figures.failures,
        }
        for file, time in figures.kept.items():
            os.utime(layout.report / file, ns=(time, time))
        # The manifest comes last: a job that is killed before it runs again, index and all.
        with lock.turn(layout.results):
            overview.write_overview(layout, manifest)
            manifests.write(layout, manifest)
    for failure in figures.failures.values():
        say(f"{name}: {failure}")
    if figures.left_out():
        say(f"{name}: `snakemake full_report` adds the costly figures, such as films and metrics")
    say(f"{name}: open {layout.page}")
