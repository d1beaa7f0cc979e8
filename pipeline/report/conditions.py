"""The report of an experiment that has `vary`. Each condition also has a whole report of its own."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.report import tables, terms
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import over_conditions
from pipeline.report.drawing import Drawing, Figures, plot
from pipeline.report.explorer.sweeps import explorer
from pipeline.report.figures import style
from pipeline.report.figures.conditions import conditions, described
from pipeline.report.reproduce import recipe
from pipeline.report.templates import render
from pipeline.results.varied import VariedStudy
from pipeline.store.layout import Layout
from pipeline.store.manifest import FINDINGS

MOST_FIGURES = 8
"""For each objective and varied key."""


def write_report(study: VariedStudy, written: dict[str, Any], folder: Path) -> None:
    """`written` is the experiment's section in the config."""
    tables.write_csv(study.summary().assign(experiment=study.name), folder / "summary.csv")
    tables.write_csv(study.comparisons(), folder / "comparisons.csv")
    reports = {
        label: json.loads((Layout(one.path).report / FINDINGS).read_bytes())
        for label, one in study.items()
    }
    titles = {label: ", ".join(described(values)) for label, values in study.conditions.items()}
    titled = {titles[label]: one for label, one in study.items()}
    # No gains: conditions share their seeds and most of their task, so they are never pooled.
    findings = {
        "conclusions": {name: over_conditions(titled, name) for name in study.objectives},
        "meanings": {name: _meaning(study, name) for name in study.objectives},
        "warnings": [f"{titles[n]}: {text}" for n in study for text in reports[n]["warnings"]],
    }
    (folder / FINDINGS).write_text(json.dumps(findings, indent=1), encoding="utf-8")
    figures = Figures(study, {name: list(_drawings(study, name)) for name in study.objectives})
    figures.draw(folder)
    sections = {section.heading: section for section in figures.sections()}
    data = explorer(titled)
    files = Attachments(data.size)
    files.add_files(folder, ["summary.csv", "comparisons.csv"])
    if study.objectives:
        files.add("curves.csv", tables.as_csv(study.stacked(tables.curves)).encode())
    files.add_pictures(folder, [picture for own in sections.values() for picture in own.pictures])
    page = render(
        "conditions", study=study, reports=reports, titles=titles, sections=sections, files=files,
        rows={name: list(_rows(study, name)) for name in study.objectives}, explorer=data,
        more=any(len(study) > MOST_FIGURES * len(values) for values in study.levels.values()),
        recipe=recipe(list(study.values()), written), **findings,
    )  # fmt: skip
    (folder / "index.html").write_text(page, encoding="utf-8")


def _meaning(study: VariedStudy, objective: str) -> str:
    """Without the objective's options, which may vary."""
    first = next(one for one in study.values() if objective in one.objectives)
    return terms.meaning(first, objective, options=False)


def _rows(study: VariedStudy, objective: str) -> Iterator[dict[str, Any]]:
    for label, one in study.items():
        for analysis in one.ranked(objective) if objective in one.objectives else ():
            named = {} if analysis.undecided else style.swept_values(analysis, analysis.chosen)
            yield {"label": label, "analysis": analysis, "chosen": named}


def _drawings(study: VariedStudy, objective: str) -> Iterator[Drawing]:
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
                make = plot(conditions, key, objective, held)
                yield Drawing(stem, caption, make, None, ("png", "pdf"))
