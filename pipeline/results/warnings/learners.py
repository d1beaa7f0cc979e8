"""Warnings about a learner: failed runs, no learning, episodes cut off, and the grid's edge."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.results.analysis import Analysis, reporting_runs
from pipeline.results.warnings import coverage, edges
from pipeline.results.wording import listed
from pipeline.stats import intervals
from pipeline.store.layout import SERIES, trimmed

EPISODE_REWARD = f"{SERIES}episode_reward"


def warnings(analyses: list[Analysis]) -> list[str]:
    """From one learner's analysis under each objective. What holds under several is said once."""
    label = analyses[0].learner.label
    objectives: dict[str, list[str]] = {}
    for analysis in analyses:
        beyond = () if analysis.withheld else edges.warnings(analysis)
        for sentence in (
            *_runs(analysis),
            *unchanged_weights(analysis),
            *beyond,
            *_cut_off(analysis),
        ):
            objectives.setdefault(sentence, []).append(analysis.objective)
    found = [f"{label}, {listed(names)}: {text}" for text, names in objectives.items()]
    found += _remarks(analyses)
    return found + [sentence for analysis in analyses for sentence in coverage.warnings(analysis)]


def of_imported(config: dict[str, Any]) -> list[str]:
    """What was amiss in curves from elsewhere, and which they are if they stand beside our own."""
    imported = config.get("imported", {})
    labels, found = imported.get("labels", []), list(imported.get("warnings", []))
    if labels and config["environment"]:
        found.append(
            f"{listed(labels)}: scored elsewhere, by the program that wrote the files. Compare "
            "with the other learners only if its environment and its tests were the same."
        )
    return found


def _remarks(analyses: list[Analysis]) -> Iterator[str]:
    """What an agent's cells have said of themselves, in the chosen settings."""
    learner = analyses[0].learner
    if not learner.has_weights:
        cells = ((a.chosen, run) for a in analyses for run in reporting_runs(a))
        lines = dict.fromkeys(line for cell in cells for line in learner.remarks(*cell))
        yield from (f"{learner.label}: {line}" for line in lines)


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
    if unbounded := int(analysis.unbounded.sum()):
        yield (
            f"{unbounded} of the chosen setting's {analysis.runs} reporting runs get worse without "
            "bound. They are diverging, so their scores only tell how long they ran."
        )
    if analysis.too_few:
        yield f"{analysis.method}.{_runs_for_an_interval(analysis)}"


def _runs_for_an_interval(analysis: Analysis) -> str:
    config, held = analysis.config, analysis.reporting.start
    if "at_most" in config:
        return ""
    needed = intervals.fewest_runs(config["interval"], config["confidence"])
    halved = len(analysis.settings) > 1 and held == config["runs"] // 2
    return f" That takes {2 * needed - 1 if halved else held + needed} runs in all."


def unchanged_weights(analysis: Analysis) -> Iterator[str]:
    """Says so if the chosen setting stores the same weights at every checkpoint of every run.

    A step size of 0 asks for that. Weights that are not on disk are not learned again for this.
    """
    parameters, returns = analysis.parameters(analysis.chosen).items(), []
    if not analysis.learner.has_weights:
        return
    if any(edges.STEP_SIZE.search(name) and value == 0 for name, value in parameters):
        return
    for run in reporting_runs(analysis):
        row = analysis.learner.stored_policy(analysis.chosen, run)
        if row is None or any(
            (later != row["weights"][0]).any() for later in row["weights"][:0:-1]
        ):
            return
        if EPISODE_REWARD in (row.dtype.names or ()):
            episodes = trimmed(row[EPISODE_REWARD])
            returns += episodes[len(episodes) * 9 // 10 :].tolist()
    trained = f", while its last training episodes return {np.mean(returns):.4g}" if returns else ""
    yield (
        f"the stored weights never change in any reporting run{trained}. So what is scored is the "
        "untrained learner. Either it had nothing to learn from, or it keeps what it learns outside "
        "the weights that it is evaluated by."
    )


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
