"""The summary as files."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.report.figures.style import amount
from pipeline.results.analysis import Analysis, shared_quantity
from pipeline.results.study import Study


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.map(
        lambda cell: re.sub(r"^(?=\s*[=+\-@])", "'", cell) if isinstance(cell, str) else cell
    )
    safe.to_csv(path, index=False)


def write_latex(study: Study, path: Path) -> None:
    """A tabular for the booktabs package."""

    def maths(value: Any) -> str:
        written = amount(value).replace("\N{MINUS SIGN}", "-").replace(",", "{,}")
        written = written.replace("∞", r"\infty")
        return re.sub(r"e\+?(-?)0?(\d+)", r" \\cdot 10^{\1\2}", written)

    def cell(analysis: Analysis, final: bool = False) -> str:
        samples = analysis.reported[:, -1] if final else analysis.reported_scores
        value, low, high = (part[-1] for part in analysis.curve) if final else analysis.score
        if analysis.withheld and np.isnan(value):
            return "withheld"
        if analysis.too_few and len(samples) > 1:
            return f"${maths(value)}$ $({', '.join(map(maths, np.sort(samples)))})$"
        return f"${maths(value)}$" + ("" if np.isnan(low) else f" $[{maths(low)}, {maths(high)}]$")

    analyses = [a for objective in sorted(study.objectives) for a in study.analyses(objective)]
    if not analyses:
        path.write_text("% Nothing was evaluated.\n", encoding="utf-8")
        return
    statistic = analyses[0].statistic
    table = pd.DataFrame(
        {
            "Objective": a.objective,
            "Learner": a.learner.label,
            f"{statistic.title()} score": cell(a),
            f"{statistic.title()} final {shared_quantity(analyses)}": cell(a, final=True),
            "Mean score": cell(a) if statistic == "mean" or a.withheld else f"${maths(a.mean)}$",
            "Runs": a.runs,
            "Collapsed": a.collapsed,
            "Diverged": a.diverged(a.chosen),
        }
        for a in analyses
    )
    styled = table.style.hide().format(escape="latex", subset=["Objective", "Learner"])
    note = f"% The {'; the '.join(dict.fromkeys(a.method for a in analyses))}."
    if minimised := dict.fromkeys(a.objective for a in analyses if a.sign < 0):
        note += f" Lower is better for {', '.join(minimised)}."
    note += " In parentheses: the runs." * any(a.too_few for a in analyses) + "\n"
    columns = "ll".ljust(table.shape[1], "r")
    # LaTeX's default font has other signs in the places of these three.
    latex = re.sub("[<>|]", r"$\g<0>$", styled.to_latex(column_format=columns, hrules=True))
    path.write_text(note + latex, encoding="utf-8")
