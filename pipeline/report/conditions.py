"""The report of an experiment that has `vary`. Each condition also has a whole report of its own."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.report import tables
from pipeline.report.figures import style
from pipeline.report.figures.conditions import conditions, described
from pipeline.report.figures.saving import Picture, save
from pipeline.report.page import FINDINGS
from pipeline.report.templates import render
from pipeline.results.varied import VariedStudy, as_column
from pipeline.store.layout import Layout

MOST_FIGURES = 8
"""For each objective and varied key."""


def write_report(study: VariedStudy, folder: Path) -> None:
    tables.write_csv(study.summary(), folder / "summary.csv")
    tables.write_csv(study.comparisons(), folder / "comparisons.csv")
    reports = {
        label: json.loads((Layout(one.path).report / FINDINGS).read_bytes())
        for label, one in study.items()
    }
    keys = " and ".join(study.levels)
    # No gains: conditions share their seeds and most of their task, so they are never pooled.
    findings = {
        "conclusions": {"conditions": f"{len(study)}, which vary {keys}."},
        "warnings": [f"{label}: {text}" for label in study for text in reports[label]["warnings"]],
    }
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
    page = render(
        "conditions", study=study, reports=reports, warnings=findings["warnings"],
        titles={label: ", ".join(described(values)) for label, values in study.conditions.items()},
        rows={name: list(_rows(study, name)) for name in study.objectives},
        pictures={name: list(_pictures(study, folder, name)) for name in study.objectives},
        more=any(len(study) > MOST_FIGURES * len(values) for values in study.levels.values()),
    )  # fmt: skip
    (folder / "index.html").write_text(page, encoding="utf-8")


def _rows(study: VariedStudy, objective: str) -> Iterator[dict[str, Any]]:
    for label, one in study.items():
        values = [as_column([value])[0] for value in study.conditions[label].values()]
        for analysis in one.ranked(objective) if objective in one.objectives else ():
            named = {} if analysis.undecided else style.swept_values(analysis, analysis.chosen)
            yield {"label": label, "levels": values, "analysis": analysis, "chosen": named}


def _pictures(study: VariedStudy, folder: Path, objective: str) -> Iterator[Picture]:
    """Against each key, for each combination of the others."""
    levels = study.levels
    several = [key for key in levels if len(levels[key]) > 1] or list(levels)[:1]
    for key in several:
        others = {name: levels[name] for name in several if name != key}
        plain = (
            key if key.replace(".", "_").isidentifier() and len(key) < 80 else several.index(key)
        )
        combinations = itertools.islice(itertools.product(*others.values()), MOST_FIGURES)
        for number, values in enumerate(combinations):
            held = dict(zip(others, values, strict=True))
            if any(objective in study[label].objectives for label in study.where(held)):
                stem = f"conditions-{objective}-{plain}" + f"-{number + 1}" * bool(held)
                caption = ", at ".join([f"Scores by {key}", *described(held)])
                yield save(folder, stem, caption, conditions, study, key, objective, held)
