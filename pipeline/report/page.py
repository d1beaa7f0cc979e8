"""An experiment's report: the tables, the figures, and index.html."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from pipeline.report import cautions, gallery, style, tables
from pipeline.report.conclusion import conclusion
from pipeline.report.templates import render
from pipeline.results import Results
from pipeline.stats import pooled
from pipeline.stats.analysis import Analysis

FINDINGS = "findings.json"
"""What the index over all experiments needs of this one."""
RIVALS = 3


def write_report(study: Results, folder: Path) -> None:
    summary = study.summary()
    tables.write_csv(summary, folder / "summary.csv")
    tables.write_latex(summary, folder / "summary.tex")
    tables.write_csv(study.comparisons(), folder / "comparisons.csv")
    findings: dict[str, Any] = {
        "conclusions": {name: conclusion(study, name) for name in study.objectives},
        "warnings": cautions.warnings(study),
        "scores": {name: pooled.run_scores(study, name) for name in study.objectives},
    }
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
    by_name = {(row["learner"], row["objective"]): row for row in summary.to_dict("records")}
    rows = [
        by_name[analysis.learner.label, name] | {"choices": list(_choices(study, analysis))}
        for name in study.objectives
        for analysis in study.ranked(name)
    ]
    page = render(
        "experiment", study=study, rows=rows, sections=gallery.sections(study, folder),
        config=_config(study), **findings,
    )  # fmt: skip
    (folder / "index.html").write_text(page, encoding="utf-8")


def _choices(study: Results, analysis: Analysis) -> Iterator[dict[str, Any]]:
    """The chosen setting, then those most likely to have been chosen in its place."""
    chances = study.chances(analysis.learner.label, analysis.objective)
    likely = np.argsort(-chances, kind="stable")[: RIVALS + 1]
    rivals = [setting for setting in likely if setting != analysis.chosen and chances[setting]]
    for setting in [analysis.chosen, *rivals[:RIVALS]]:
        values = analysis.parameters(setting)
        named = {name: style.number(values[name]) for name in analysis.swept if name in values}
        yield {"setting": setting, "parameters": named, "chance": chances[setting]}


def _config(study: Results) -> str:
    """With every default written out, so that it outlives a change of defaults."""
    plugins = {"plugins": study.manifest["plugins"]} if study.manifest["plugins"] else {}
    section = {key: value for key, value in study.config.items() if value is not None}
    yaml: Any = YAML(typ="safe", pure=True)
    yaml.width = 2**16  # a long label would be folded, which is not valid in a key
    yaml.sort_base_mapping_type_on_output = False
    config = {"seed": study.manifest["seed"], **plugins, "experiments": {study.name: section}}
    yaml.dump(config, text := io.StringIO())
    return text.getvalue()
