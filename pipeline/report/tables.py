"""The summary as files."""

import re
from pathlib import Path

import pandas as pd

from pipeline.report.style import amount


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.map(
        lambda cell: re.sub(r"^(?=\s*[=+\-@])", "'", cell) if isinstance(cell, str) else cell
    )
    safe.to_csv(path, index=False)


def write_latex(summary: pd.DataFrame, path: Path) -> None:
    """A tabular for the booktabs package."""

    def maths(value: float) -> str:
        written = amount(value).replace("\N{MINUS SIGN}", "-").replace(",", "{,}")
        return re.sub(r"e\+?(-?)0?(\d+)", r" \\cdot 10^{\1\2}", written)

    def interval(row: pd.Series, columns: list[str]) -> str:
        mean, low, high = row[columns]
        ends = "" if pd.isna(low) else f" $[{maths(low)}, {maths(high)}]$"
        return "--" if pd.isna(mean) else f"${maths(mean)}${ends}"

    rows = summary.sort_values("objective", kind="stable")
    table = pd.DataFrame(
        {
            "Objective": rows["objective"],
            "Learner": rows["learner"],
            "Mean return": rows.apply(interval, axis=1, columns=["mean", "low", "high"]),
            "Final return": rows.apply(
                interval, axis=1, columns=["final", "final_low", "final_high"]
            ),
            "Runs": rows["runs"],
            "Diverged": rows["diverged"],
        }
    )
    styled = table.style.hide().format(escape="latex", subset=["Objective", "Learner"])
    note = f"% In brackets: {'; '.join(rows['method'].unique())}.\n"
    # LaTeX's default font has other signs in the places of these three.
    latex = re.sub("[<>|]", r"$\g<0>$", styled.to_latex(column_format="llrrrr", hrules=True))
    path.write_text(note + latex, encoding="utf-8")
