"""An experiment's report: the tables, the figures, and index.html."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.report import gallery, tables, terms
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import conclusion
from pipeline.report.explorer.sweeps import explorer
from pipeline.report.figures import style
from pipeline.report.reproduce import recipe
from pipeline.report.templates import render
from pipeline.results.analysis import Analysis
from pipeline.results.study import Study
from pipeline.stats import comparisons, intervals, paired

FINDINGS = "findings.json"
"""What the index over all experiments needs of this one."""
MOST_RIVALS = 12


def write_report(study: Study, folder: Path, cores: int = 1) -> None:
    for objective in study.objectives:
        study.references(objective)  # once, for the page and for the processes that draw
    with gallery.sections(study, folder, cores) as sections:
        _write(study, folder, sections)


def _write(study: Study, folder: Path, sections: Callable[[], list[gallery.Section]]) -> None:
    """The tables, and then the page, which waits for the figures."""
    summary = study.summary()
    tables.write_csv(summary.assign(experiment=study.name), folder / "summary.csv")
    tables.write_latex(study, folder / "summary.tex")
    tables.write_csv(study.comparisons(), folder / "comparisons.csv")
    findings: dict[str, Any] = {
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
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
    by_name = {(row["learner"], row["objective"]): row for row in summary.to_dict("records")}
    rows = [
        by_name[analysis.learner.label, name]
        | {"analysis": analysis, "choices": _choices(analysis)}
        for name in study.objectives
        for analysis in study.ranked(name)
    ]
    data = explorer({"": study}, references=True)
    files, drawn = Attachments(data.size), sections()
    files.add_files(folder, ["summary.csv", "summary.tex", "comparisons.csv"])
    if study.objectives:
        files.add("curves.csv", tables.as_csv(tables.curves(study)).encode())
    files.add_pictures(folder, [section.curves for section in drawn if section.curves])
    files.add_pictures(folder, [picture for section in drawn for picture in section.others])
    page = render(
        "experiment", study=study, rows=rows, sections=drawn, explorer=data, files=files,
        outline=terms.outline(study), recipe=recipe([study]), **findings,
    )  # fmt: skip
    (folder / "index.html").write_text(page, encoding="utf-8")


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
