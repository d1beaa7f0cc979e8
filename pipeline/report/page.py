"""An experiment's report: the tables, the figures, and index.html."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.report import gallery, tables, terms
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import conclusion
from pipeline.report.drawing import Figures, Section
from pipeline.report.explorer.sweeps import explorer
from pipeline.report.figures import style
from pipeline.report.figures.saving import Picture
from pipeline.report.reproduce import recipe
from pipeline.report.templates import render
from pipeline.results.analysis import Analysis
from pipeline.results.study import Study
from pipeline.results.warnings import edges
from pipeline.stats import comparisons, intervals, paired
from pipeline.store.manifest import FINDINGS

MOST_RIVALS = 12


class Page:
    """The conclusions, tables and explorer of a study, none of which needs a figure or a compiler."""

    def __init__(self, study: Study) -> None:
        self.study, summary = study, study.summary()
        self.tables = {
            "summary.csv": tables.as_csv(summary.assign(experiment=study.name)),
            "comparisons.csv": tables.as_csv(study.comparisons()),
        }
        self.curves = tables.as_csv(tables.curves(study)) if study.objectives else ""
        self.findings: dict[str, Any] = {
            "conclusions": {name: conclusion(study, name) for name in study.objectives},
            "meanings": {name: terms.meaning(study, name) for name in study.objectives},
            "warnings": study.warnings(),
            "scores": {
                name: {a.learner.label: _listed(a.reported_scores) for a in study.analyses(name)}
                for name in study.objectives
            },
            "gains": {
                name: {label: _listed(gains) for label, gains in study.gains(name).items()}
                for name in study.objectives
            },
        }
        by_name = {(row["learner"], row["objective"]): row for row in summary.to_dict("records")}
        self.rows = [
            by_name[analysis.learner.label, name]
            | {"analysis": analysis, "choices": _choices(analysis)}
            | {"settings": terms.fates(analysis)}
            for name in study.objectives
            for analysis in study.ranked(name)
        ]
        self.grid = edges.breadth([row["analysis"] for row in self.rows])
        self.explorer, self.recipe = explorer({"": study}), recipe([study])

    def write(self, folder: Path, figures: Figures | None = None) -> None:
        """`figures` are those in the folder. Without them, the page says that they are to come."""
        study, sections = self.study, list(figures.sections()) if figures else []
        for name, table in self.tables.items():
            (folder / name).write_text(table, encoding="utf-8")
        tables.write_latex(study, folder / "summary.tex")
        findings = self.findings | (figures.records if figures else {})
        (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
        curves = dict(_learning_curves(sections))
        sections = [
            one._replace(pictures=[p for p in one.pictures if p not in curves.values()])
            for one in sections
        ]
        data = self.explorer.with_references(figures.references() if figures else {})
        files = Attachments(data.size)
        files.add_files(folder, ["summary.csv", "summary.tex", "comparisons.csv"])
        if self.curves:
            files.add("curves.csv", self.curves.encode())
        files.add_pictures(folder, list(curves.values()))
        files.add_pictures(
            folder, [picture for section in sections for picture in section.pictures]
        )
        page = render(
            "experiment", study=study, rows=self.rows, curves=curves, sections=sections,
            explorer=data, files=files, left_out=figures.left_out() if figures else None,
            outline=terms.outline(study), race=terms.race([study]), grid=self.grid,
            recipe=self.recipe, **self.findings,
        )  # fmt: skip
        (folder / "index.html").write_text(page, encoding="utf-8")


def _learning_curves(sections: list[Section]) -> Iterator[tuple[str, Picture]]:
    """Each objective's, which the page shows before the other figures."""
    for section in sections:
        if section.pictures and section.pictures[0].files[0].startswith(gallery.CURVES):
            yield section.heading.removeprefix(gallery.OBJECTIVE), section.pictures[0]


def _listed(scores: np.ndarray) -> list[float | None]:
    """JSON has no infinity."""
    return [score if np.isfinite(score) else None for score in scores.tolist()]


def _choices(analysis: Analysis) -> list[dict[str, Any]]:
    """The chosen setting, then the best of those that it does not beat."""
    if analysis.undecided:
        return [{"parameters": {}}]
    settings, choices = [analysis.chosen, *analysis.rivals[:MOST_RIVALS]], []
    scores = analysis.scores(settings, analysis.reporting)
    merits, confidence = analysis.sign * scores, analysis.config["confidence"]
    for place, setting in enumerate(settings):
        choices.append(
            {
                "setting": setting,
                "parameters": style.swept_values(analysis, setting),
                "score": intervals.centre(scores[place], analysis.config["interval"]),
                "wins": np.sum(paired.differences(merits[place], merits[0]) > 0),
                "ahead": not comparisons.not_beaten(merits[[0, place]], 1, confidence)[0],
            }
        )
    return choices
