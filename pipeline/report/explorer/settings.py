"""What the explorer shows of each setting: its score, its curve and its single runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.report.explorer.budget import FEWEST_POINTS, MOST_POINTS, MOST_RUNS
from pipeline.report.explorer.packing import numbers
from pipeline.report.figures.style import amount
from pipeline.results.analysis import CHUNK_BYTES, Analysis, Evaluated
from pipeline.results.wording import counted
from pipeline.stats import intervals

Entry = dict[str, Any]


def entries(analysis: Analysis, settings: np.ndarray, single_runs: bool) -> dict[int, Entry]:
    """By setting. Its statistics are of the reporting runs or, if it has none, the selection runs.

    An entry has `score`, `text` (the score and its interval, as in the tables), `basis`, `diverged`,
    `curve`, and under `runs` a group for each kind of run that is shown.
    """
    found: dict[int, Entry] = {}
    reportable = np.isin(settings, analysis.reportable)
    parts = [(settings[reportable], analysis.reporting, True)]
    if analysis.selecting != analysis.reporting:
        parts.append(
            (settings if single_runs else settings[~reportable], analysis.selecting, False)
        )
    for own, span, reporting in parts:
        for some, runs in _alike(analysis, own, span):
            evaluated = analysis.evaluated(some, runs, choosing=not reporting)
            if some[0] not in found:
                most = MOST_POINTS if single_runs or some[0] == analysis.chosen else FEWEST_POINTS
                summaries = _statistics(analysis, some, runs, evaluated, most)
                found.update(zip(some.tolist(), summaries, strict=True))
            if single_runs:
                groups = _runs(analysis, some, runs, evaluated)
                for setting, group in zip(some.tolist(), groups, strict=True):
                    found[setting]["runs"].append(group | {"reporting": reporting})
    return found


def _alike(
    analysis: Analysis, settings: np.ndarray, span: slice
) -> Iterator[tuple[np.ndarray, slice]]:
    """Batches of settings that have the same runs of the span, evaluated alike, with those runs.

    A race gives a setting the first few runs of a span. The chosen setting is a batch of its own.
    """
    learner, groups = analysis.learner, defaultdict(list)
    counts = learner.ran[settings, span].sum(axis=1)
    light = (learner.evaluated_in_full[settings, span].sum(axis=1) < counts) & learner.raced
    kinds = counts, light, settings == analysis.chosen, np.isin(settings, analysis.reportable)
    for setting, *kind in np.transpose([settings, *kinds]).tolist():
        groups[tuple(kind)].append(setting)
    cell_bytes = 8 * np.prod(learner.returns(analysis.objective).shape[2:])
    for (count, *_), group in groups.items():
        batch = max(CHUNK_BYTES // (cell_bytes * max(count, 1)), 1)
        for first in range(0, len(group) if count else 0, batch):
            yield np.array(group[first : first + batch]), slice(span.start, span.start + count)


def _statistics(
    analysis: Analysis, settings: np.ndarray, runs: slice, evaluated: Evaluated, most: int
) -> Iterator[Entry]:
    """Selection runs get no interval: the best were picked for their luck on those very runs."""
    steps, curves, scores = evaluated
    method, count = analysis.config["interval"], runs.stop - runs.start
    light, shown = analysis.is_light(settings, runs), _thinned(len(steps), most)
    reporting = runs == analysis.reporting
    lines: Any = [intervals.centre(curves.swapaxes(0, 1), method)]
    score: Any = [intervals.centre(scores.T, method), *np.full((2, len(settings)), np.nan)]
    kind = "reporting" if reporting else "selection"
    basis = f"{analysis.statistic} of {counted(count, f'{kind} run')}"
    # A bootstrap for every setting would take longer than the rest of the report.
    if reporting and (method != "bootstrap" or settings[0] == analysis.chosen):
        lines = (
            analysis.estimate(curves.swapaxes(0, 1)) if light else analysis.bands(settings, curves)
        )
        score = analysis.estimate(scores.T) if light else analysis.intervals_of(settings, scores)
        basis = analysis.method
    withheld = np.isnan(scores).any(axis=1) | analysis.undecided
    centres = np.where(withheld, np.nan, score[0])
    diverged = (analysis.learner.diverged_at[settings, runs] >= 0).sum(axis=1).tolist()
    drawn, at = numbers(np.stack(lines, axis=1)[..., shown]), steps[shown].tolist()
    for place, (written, low, high) in enumerate(zip(numbers(centres), *score[1:], strict=True)):
        spread = "" if np.isnan(low) else f" ({amount(low)} to {amount(high)})"
        yield {
            "score": written,
            "text": "withheld" if withheld[place] else amount(centres[place]) + spread,
            "basis": basis + "; evaluated lightly by the race" * light,
            "reported": reporting,
            "diverged": [diverged[place], count],
            "steps": at,
            "curve": drawn[place],
            "runs": [],
        }


def _runs(
    analysis: Analysis, settings: np.ndarray, runs: slice, evaluated: Evaluated
) -> Iterator[Entry]:
    shown = _thinned(len(evaluated.steps), MOST_POINTS)
    curves, scores = evaluated.curves[:, :MOST_RUNS], evaluated.scores[:, :MOST_RUNS]
    diverged_at = analysis.learner.diverged_at[settings, runs][:, :MOST_RUNS].tolist()
    shared = {"first": runs.start, "steps": evaluated.steps[shown].tolist()}
    for own in zip(numbers(curves[..., shown]), numbers(scores), diverged_at, strict=True):
        yield shared | dict(zip(("curves", "scores", "diverged_at"), own, strict=True))


def _thinned(count: int, most: int) -> np.ndarray:
    """Evenly spread checkpoints, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
