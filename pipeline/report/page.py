"""An experiment's report: summary.csv, the figures, and index.html."""

import json
import math
from pathlib import Path

import jinja2

from pipeline.report import curves, sensitivity, style, tables
from pipeline.report.figures import Picture, save
from pipeline.report.templates import TEMPLATES
from pipeline.stats.findings import Findings


def write_report(study: Findings, folder: Path) -> None:
    summary = study.summary()
    tables.write_csv(summary, folder / "summary.csv")
    rows = summary.to_dict("records")
    for row in rows:
        analysis = study.analysis(row["learner"], row["objective"])
        chosen = analysis.parameters(analysis.chosen)
        row["chosen"] = {
            name: style.number(chosen[name]) for name in analysis.swept if name in chosen
        }
        row["settings"] = len(analysis.settings)
    pictures = {objective: _pictures(study, objective, folder) for objective in study.objectives}
    config = {"seed": study.manifest["seed"], "experiments": {study.name: study.config}}
    page = _template("experiment").render(
        study=study, rows=rows, pictures=pictures, config=json.dumps(config, indent=2)
    )
    (folder / "index.html").write_text(page, encoding="utf-8")


def _pictures(study: Findings, objective: str, folder: Path) -> list[Picture]:
    stem = f"learning_curves-{objective}"
    pictures = [save(folder, stem, "Learning curves", curves.learning_curves, study, objective)]
    for name in sensitivity.swept_parameters(study):
        stem, caption = f"sensitivity-{objective}-{name}", f"Sensitivity to {name}"
        pictures.append(
            save(folder, stem, caption, sensitivity.sensitivity, study, name, objective)
        )
    return pictures


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["figure"] = lambda x: (
        "–" if math.isnan(x) else f"{x:,.{1 if abs(x) >= 100 else 3}f}"
    )
    return environment.get_template(name)
