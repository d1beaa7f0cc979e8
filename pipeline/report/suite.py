"""The report of a suite. Each of its experiments also has a whole report of its own."""

import json
from pathlib import Path

from pipeline.report import tables
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import over_a_suite, shared_values
from pipeline.report.drawing import Drawing, Figures, plot
from pipeline.report.figures.suites import performance_against_sensitivity
from pipeline.report.templates import render
from pipeline.results.suite import Suite
from pipeline.store.manifest import FINDINGS


def write_report(suite: Suite, folder: Path) -> None:
    tables.write_csv(suite.summary(), folder / "summary.csv")
    tables.write_csv(suite.comparisons(), folder / "comparisons.csv")
    findings = {
        "conclusions": {name: over_a_suite(suite, name) for name in suite.objectives},
        "warnings": suite.warnings(),
        "suite": list(suite),
    }
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
    figures = Figures(suite, {name: [_drawing(name)] for name in suite.objectives})
    figures.draw(folder)
    sections = {section.heading: section for section in figures.sections()}
    files = Attachments()
    files.add_files(folder, ["summary.csv", "comparisons.csv"])
    files.add_pictures(folder, [picture for own in sections.values() for picture in own.pictures])
    page = render(
        "suite", study=suite, sections=sections, files=files, values=shared_values, **findings
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _drawing(objective: str) -> Drawing:
    make, caption = (
        plot(performance_against_sensitivity, objective),
        "Performance against sensitivity",
    )
    return Drawing(f"sensitivity-{objective}", caption, make, None, ("png", "pdf"))
