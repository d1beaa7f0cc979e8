"""What a reader should know before quoting a result."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pydantic

from pipeline.grid.settings import combinations
from pipeline.report import log_cautions
from pipeline.report.conclusion import listed
from pipeline.results import Results
from pipeline.stats import coverage, intervals, selection
from pipeline.stats.analysis import Analysis
from pipeline.stats.findings import swept


def warnings(study: Results) -> list[str]:
    found = list(log_cautions.warnings(study))
    for label in study:
        objectives: dict[str, list[str]] = {}
        analyses = [study.analysis(label, objective) for objective in study.objectives]
        for analysis in analyses:
            for sentence in (*_runs(analysis), *_edges(analysis), *_cut_off(analysis)):
                objectives.setdefault(sentence, []).append(analysis.objective)
        found += [f"{label}, {listed(names)}: {text}" for text, names in objectives.items()]
        found += [sentence for analysis in analyses for sentence in coverage.warnings(analysis)]
    return found


def beyond(values: list[float], upwards: bool) -> list[float]:
    """Two more values in the pattern of the sorted ones: nearing 1, multiplying or adding."""
    outward = (values if upwards else values[::-1])[-3:]
    (inner, edge), steps = outward[-2:], np.diff(outward)
    ratios = np.divide(outward[1:], outward[:-1]) if min(inner, edge, outward[0]) > 0 else []
    multiplies = _constant(ratios) or min(inner, edge) * 1.9 <= max(inner, edge)
    if upwards and 0.5 < edge < 1 and steps[-1] < 0.99 * steps[0]:
        more = [round(1 - (1 - edge) * ((1 - edge) / (1 - inner)) ** k, 10) for k in (1, 2)]
    elif min(inner, edge) > 0 and multiplies and not (_constant(steps) and edge + steps[0] > 0):
        more = [edge * (edge / inner) ** k for k in (1, 2)]
        more = [value if np.frexp(value)[0] == 0.5 else float(f"{value:.3g}") for value in more]
    else:
        digits = 8 - math.floor(math.log10(abs(edge - inner)))
        more = [round(edge + (edge - inner) * k, digits) + 0.0 for k in (1, 2)]
    return list(map(round, more)) if isinstance(edge, int) else more


def _constant(steps: Any) -> bool:
    return len(steps) == 2 and bool(np.isclose(steps[0], steps[1], atol=0))


def _runs(analysis: Analysis) -> Iterator[str]:
    if diverged := analysis.diverged(analysis.chosen):
        yield (
            f"{diverged} of the chosen setting's {analysis.runs} reporting runs diverged. Their "
            "lost checkpoints count as the setting's worst episode."
        )
    if analysis.runs < intervals.FEWEST_RUNS[analysis.config["interval"]]:
        yield f"{analysis.method}. Add runs."
    if not np.isfinite(analysis.reported).all():
        yield "the chosen setting has runs with no finite return, so it has no mean."


def _cut_off(analysis: Analysis) -> Iterator[str]:
    if "cut_off" in analysis.learner.diagnostics(analysis.objective):
        last = analysis.diagnostic("cut_off")[:, -1]
        if (last := last[~np.isnan(last)]).size and last.mean() > 0.5:
            yield (
                "most episodes of the last checkpoint were cut off, so the return depends on "
                "max_steps or the time limit."
            )


def _edges(analysis: Analysis) -> Iterator[str]:
    sweep, settings = analysis.config["learners"][analysis.learner.label], analysis.settings
    chosen, scores = analysis.parameters(analysis.chosen), analysis.selection_scores
    for name in swept(analysis):
        if name not in chosen or not all(type(value) in (int, float) for value in sweep[name]):
            continue
        line = selection.sensitivity_slice(settings, analysis.ranking, name, swept(analysis))
        values = sorted(sweep[name])
        if len(line) < 2 or chosen[name] not in (values[0], values[-1]):
            continue
        upwards = chosen[name] == values[-1]
        neighbour = scores[line[-2 if upwards else 1]]
        shared = ~np.isnan(neighbour)
        if np.array_equal(neighbour[shared], scores[analysis.chosen][shared]):
            continue  # A tie went to this value, which says nothing of those beyond it.
        if more := _allowed(sweep, name, beyond(values, upwards), values):
            yield (
                f"the chosen {name}, {chosen[name]!r}, is the {'largest' if upwards else 'smallest'} "
                f"tried, so a better one may lie beyond it. Add {' and '.join(map(repr, more))}."
            )


def _allowed(
    sweep: dict[str, Any], name: str, more: list[float], tried: list[float]
) -> list[float]:
    """Those that the config would take. One past the parameter's bound becomes that bound."""
    annotation = next(own[name][1].annotation for _, own in combinations(sweep) if name in own)
    adapter, allowed = pydantic.TypeAdapter(annotation), []
    for value in more:
        try:
            allowed.append(adapter.validate_python(value))
        except pydantic.ValidationError as error:
            context = error.errors()[0].get("ctx", {})
            allowed += [context[bound] for bound in ("ge", "le") if bound in context]
    return [value for value in dict.fromkeys(allowed) if value not in tried]
