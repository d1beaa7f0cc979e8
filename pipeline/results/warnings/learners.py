"""Warnings about a learner: failed runs, episodes cut off, and a best setting on the grid's edge."""

from collections.abc import Iterator

import numpy as np

from pipeline.results.analysis import Analysis
from pipeline.results.warnings import coverage, edges
from pipeline.results.wording import listed


def warnings(analyses: list[Analysis]) -> list[str]:
    """From one learner's analysis under each objective. What holds under several is said once."""
    label = analyses[0].learner.label
    objectives: dict[str, list[str]] = {}
    for analysis in analyses:
        beyond = () if analysis.withheld else edges.warnings(analysis)
        for sentence in (*_runs(analysis), *beyond, *_cut_off(analysis)):
            objectives.setdefault(sentence, []).append(analysis.objective)
    found = [f"{label}, {listed(names)}: {text}" for text, names in objectives.items()]
    return found + [sentence for analysis in analyses for sentence in coverage.warnings(analysis)]


def _runs(analysis: Analysis) -> Iterator[str]:
    if diverged := analysis.diverged(analysis.chosen):
        yield (
            f"{diverged} of the chosen setting's {analysis.runs} reporting runs diverged. They "
            "rank below every sound run."
        )
    if infinite := analysis.failed - diverged:
        yield (
            f"{infinite} of the chosen setting's {analysis.runs} reporting runs have no finite "
            "score. They rank below every sound run."
        )
    if analysis.too_few:
        yield f"{analysis.method}. Add runs."


def _cut_off(analysis: Analysis) -> Iterator[str]:
    names = analysis.learner.diagnostics(analysis.objective)
    endless = "terminations" in names and not (analysis.diagnostic("terminations") > 0).any()
    if "cut_off" in names and not endless:
        last = analysis.diagnostic("cut_off")[:, -1]
        if (last := last[~np.isnan(last)]).size and last.mean() > 0.5:
            yield (
                f"most episodes of the last checkpoint were cut off, so the {analysis.quantity} "
                "depends on max_steps or the time limit."
            )
