"""An experiment's report: the tables, the figures, and index.html."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from pipeline.config.design import Design
from pipeline.report import gallery, tables
from pipeline.report.conclusion import conclusion
from pipeline.report.figures import style
from pipeline.report.templates import render
from pipeline.results.analysis import Analysis, shared_quantity
from pipeline.results.study import Study
from pipeline.stats import comparisons, intervals, paired

FINDINGS = "findings.json"
"""What the index over all experiments needs of this one."""
MOST_RIVALS = 12


def write_report(study: Study, folder: Path, cores: int = 1) -> None:
    with gallery.sections(study, folder, cores) as sections:
        _write(study, folder, sections)


def _write(study: Study, folder: Path, sections: Callable[[], list[gallery.Section]]) -> None:
    """The tables, and then the page, which waits for the figures."""
    summary = study.summary()
    tables.write_csv(summary, folder / "summary.csv")
    tables.write_latex(study, folder / "summary.tex")
    tables.write_csv(study.comparisons(), folder / "comparisons.csv")
    findings: dict[str, Any] = {
        "conclusions": {name: conclusion(study, name) for name in study.objectives},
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
    page = render(
        "experiment", study=study, rows=rows, sections=sections(),
        config=_config(study), quantity=shared_quantity(row["analysis"] for row in rows),
        minimised=[name for name in study.objectives if study.analyses(name)[0].sign < 0],
        **findings,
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
    scores = analysis.scores(settings, analysis.reporting, analysis.config["rank_by"])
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


def _config(study: Study) -> str:
    """With every default written out, so that it outlives a change of defaults."""
    plugins = {"plugins": study.manifest["plugins"]} if study.manifest["plugins"] else {}
    section = {key: value for key, value in study.config.items() if value is not None}
    ranges = section.pop("shorthand", {})
    section.pop("inventory", None)
    section.pop("designs", None)
    section["learners"] = {
        label: Design.of(study.config, label).section(ranges.get(label, {})) for label in study
    }
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.width = 2**16  # a long label would be folded, which is not valid in a key
    yaml.sort_base_mapping_type_on_output = False
    label = study.name.replace("/", " ")[:60] if "/" in study.name else study.name  # a condition
    config = {"seed": study.manifest["seed"], **plugins, "experiments": {label: section}}
    yaml.dump(config, text := io.StringIO())
    return text.getvalue()
