"""The summary and the curves as files."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.report.figures.style import amount, swept_values
from pipeline.results.analysis import Analysis, shared_quantity
from pipeline.results.notation import SUPERSCRIPTS
from pipeline.results.study import Study

LOWERED = {raised: plain for plain, raised in SUPERSCRIPTS.items()}
ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    # LaTeX's default font has other signs in the places of these three.
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, these would belong to the \\ before
    | {"\N{MULTIPLICATION SIGN}": r"$\times$"}
)


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.map(
        lambda cell: re.sub(r"^(?=\s*[=+\-@])", "'", cell) if isinstance(cell, str) else cell
    )
    return str(safe.to_csv(index=False))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(as_csv(table), encoding="utf-8")


def curves(study: Study) -> pd.DataFrame:
    """The learning curves: a row for each learner, objective and checkpoint."""
    parts = [
        pd.DataFrame(
            {"learner": a.learner.label, "objective": name, "statistic": a.statistic}
            | {"runs": a.runs, "step": study.steps}
            | dict(zip(("estimate", "low", "high"), a.curve, strict=True))
        )
        for name in study.objectives
        for a in study.analyses(name)
    ]
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def write_latex(study: Study | Mapping[str, Study], path: Path) -> None:
    """A tabular for the booktabs package, of a study or of several by their conditions' titles.

    Under each learner stands its chosen setting.
    """
    studies = {"": study} if isinstance(study, Study) else study
    groups = [
        (", ".join(filter(None, [name, title])), one, name)
        for name in sorted({name for one in studies.values() for name in one.objectives})
        for title, one in studies.items()
        if name in one.objectives
    ]
    if not (analyses := [a for _, one, name in groups for a in one.analyses(name)]):
        path.write_text("% Nothing was evaluated.\n", encoding="utf-8")
        return
    statistic, score = analyses[0].statistic.title(), analyses[0].score_name
    heads = ["Learner", f"{statistic} {score}"]
    heads += [f"{statistic} final {shared_quantity(analyses)}"] * (
        analyses[0].config["rank_by"] != "final"
    )
    heads += [f"Mean {score}"] * (statistic != "Mean") + ["Collapsed", "Diverged"]
    note = f"% The {'; the '.join(dict.fromkeys(a.method for a in analyses))}."
    if minimised := dict.fromkeys(a.objective for a in analyses if a.sign < 0):
        note += f" Lower is better for {', '.join(minimised)}."
    note += " In parentheses: the runs." * any(a.too_few for a in analyses)
    lines = [note, rf"\begin{{tabular}}{{@{{}}l{'r' * (len(heads) - 1)}@{{}}}}", r"\toprule"]
    lines.append(" & ".join(map(_text, heads)) + r" \\")

    def across(content: str) -> str:
        return rf"\multicolumn{{{len(heads)}}}{{@{{}}l}}{{{content}}} \\"

    for heading, one, objective in groups:
        lines += [r"\midrule", across(rf"\textit{{{_text(heading)}}}")]
        collapsed = one.collapsed(objective)
        for analysis in one.analyses(objective):
            lines.append(" & ".join(_cells(analysis, collapsed[analysis.learner.label])) + r" \\")
            if values := not analysis.undecided and swept_values(analysis, analysis.chosen):
                chosen = ", ".join(map(" = ".join, values.items()))
                lines.append(across(rf"\quad\footnotesize {_text(chosen)}"))
    path.write_text("\n".join([*lines, r"\bottomrule", "\\end{tabular}\n"]), encoding="utf-8")


def _cells(analysis: Analysis, collapsed: int) -> Iterator[str]:
    yield from (_text(analysis.learner.label), _estimate(analysis))
    if analysis.config["rank_by"] != "final":
        yield _estimate(analysis, final=True)
    if analysis.statistic != "mean":
        yield "withheld" if analysis.withheld else f"${_maths(analysis.mean)}$"
    yield f"{collapsed} of {analysis.runs}"
    unbounded = analysis.unbounded.sum()
    yield f"{analysis.diverged(analysis.chosen)}" + f", and {unbounded} unbounded" * bool(unbounded)


def _estimate(analysis: Analysis, final: bool = False) -> str:
    samples = analysis.reported[:, -1] if final else analysis.reported_scores
    value, low, high = (part[-1] for part in analysis.curve) if final else analysis.score
    if analysis.withheld and np.isnan(value):
        return "withheld"
    if analysis.too_few and len(samples) > 1:
        return f"${_maths(value)}$ $({', '.join(map(_maths, np.sort(samples)))})$"
    return f"${_maths(value)}$" + ("" if np.isnan(low) else f" $[{_maths(low)}, {_maths(high)}]$")


def _maths(value: Any) -> str:
    written = amount(value).replace("\N{MINUS SIGN}", "-").replace(",", "{,}")
    written = written.replace("∞", r"\infty").replace("–", r"\mbox{--}")
    return re.sub(r"e\+?(-?)0?(\d+)", r" \\cdot 10^{\1\2}", written)


def _text(words: str) -> str:
    """As text, but for the notation's powers of two."""
    raised = f"2([{''.join(map(chr, LOWERED))}]+)"
    return re.sub(
        raised, lambda power: f"$2^{{{power[1].translate(LOWERED)}}}$", words.translate(ESCAPES)
    )
