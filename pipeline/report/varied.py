"""The report of an experiment that has `vary`. Each condition also has a whole report of its own."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.report import tables, terms
from pipeline.report.attachments import Attachments
from pipeline.report.conclusion import beats_all, leaders, over_conditions
from pipeline.report.drawing import Drawing, Figures, plot
from pipeline.report.explorer.sweeps import explorer
from pipeline.report.figures import style
from pipeline.report.figures.by_condition import conditions, described
from pipeline.report.reproduce import recipe
from pipeline.report.templates import render
from pipeline.results.notation import notation
from pipeline.results.varied import VariedStudy, as_column
from pipeline.results.warnings import edges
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
    names = _short_names(list(study.levels))
    titles = {
        label: ", ".join(described({names[key]: value for key, value in values.items()}))
        for label, values in study.conditions.items()
    }
    titled = {titles[label]: one for label, one in study.items()}
    tables.write_latex(titled, folder / "summary.tex")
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
    files.add_files(folder, ["summary.csv", "summary.tex", "comparisons.csv"])
    if study.objectives:
        files.add("curves.csv", tables.as_csv(study.stacked(tables.curves)).encode())
    files.add_pictures(folder, [picture for own in sections.values() for picture in own.pictures])
    rows = {name: list(_rows(study, name)) for name in study.objectives}
    page = render(
        "conditions", study=study, reports=reports, titles=titles, names=names, sections=sections,
        files=files, rows=rows, explorer=data,
        place=terms.place(study.values()), race=terms.race(study.values()),
        grid=edges.breadth([row["analysis"] for own in rows.values() for row in own]),
        more=any(len(study) > MOST_FIGURES * len(values) for values in study.levels.values()),
        recipe=recipe(list(study.values()), written), **findings,
    )  # fmt: skip
    (folder / "index.html").write_text(page, encoding="utf-8")


def _short_names(keys: list[str]) -> dict[str, str]:
    """The last part of each varied key's path, where no other key has it and it says enough."""
    ends = [key.rpartition(".")[2] for key in keys]
    return {
        key: end if ends.count(end) == 1 and end not in ("name", "id") else key
        for key, end in zip(keys, ends, strict=True)
    }


def _meaning(study: VariedStudy, objective: str) -> str:
    """Without the objective's options, which may vary."""
    first = next(one for one in study.values() if objective in one.objectives)
    return terms.meaning(first, objective, options=False)


def _rows(study: VariedStudy, objective: str) -> Iterator[dict[str, Any]]:
    """One for each condition and learner."""
    for label, one in study.items():
        if objective in one.objectives:
            values = {k: notation(as_column([v])[0]) for k, v in study.conditions[label].items()}
            collapsed, best = one.collapsed(objective), leaders(one.ranked(objective))
            for analysis in one.ranked(objective):
                named = {} if analysis.undecided else style.swept_values(analysis, analysis.chosen)
                yield {
                    "condition": values,
                    "analysis": analysis,
                    "chosen": named,
                    "collapsed": collapsed[analysis.learner.label],
                    "settings": terms.fates(analysis),
                    "leads": analysis in best,
                    "beats_all": beats_all(one, analysis),
                }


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
