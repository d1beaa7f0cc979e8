"""Warnings about a learner: failed runs, episodes cut off, and a best setting on the grid's edge."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pydantic

from pipeline.config.design import Design
from pipeline.config.settings import annotation_of
from pipeline.results.analysis import Analysis, swept
from pipeline.results.warnings import coverage
from pipeline.results.wording import listed
from pipeline.stats import trends


def warnings(analyses: list[Analysis]) -> list[str]:
    """From one learner's analysis under each objective. What holds under several is said once."""
    label = analyses[0].learner.label
    objectives: dict[str, list[str]] = {}
    for analysis in analyses:
        edges = () if analysis.withheld else _edges(analysis)
        for sentence in (*_runs(analysis), *edges, *_cut_off(analysis)):
            objectives.setdefault(sentence, []).append(analysis.objective)
    found = [f"{label}, {listed(names)}: {text}" for text, names in objectives.items()]
    return found + [sentence for analysis in analyses for sentence in coverage.warnings(analysis)]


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


def _edges(analysis: Analysis) -> Iterator[str]:
    sweep, field = analysis.config["learners"][analysis.learner.label], analysis.ranking
    scores = analysis.selection_scores[field]
    if (
        analysis.learner.raced
    ):  # It drops the winner's neighbours early, but gives them the reporting runs.
        field = field[np.isin(field, analysis.reportable)]
        scores = analysis.scores(field, analysis.reporting, analysis.config["rank_by"])
    settings, scores, names = analysis.settings[field], analysis.sign * scores, swept(analysis)
    for name in names:
        if (
            not all(type(value) in (int, float) for value in sweep[name])
            or name in analysis.design.sampled
        ):
            continue
        values = sorted(set(sweep[name]))
        others = [key for key in analysis.design.held(name) if key in (settings.dtype.names or ())]
        upwards = trends.rising_edge(settings, scores, 0, name, others)
        if upwards is None:
            continue
        if more := _allowed(analysis.design, name, beyond(values, upwards), values):
            edge, advice = _as_written(analysis, name, values[-1 if upwards else 0], more)
            yield (
                f"scores are still improving at the {'largest' if upwards else 'smallest'} "
                f"{name} tried, {edge}, so a better one may lie beyond it. {advice}."
            )


def _as_written(analysis: Analysis, name: str, edge: float, more: list[float]) -> tuple[str, str]:
    """The edge, and what to add to the config, in the notation that it used."""
    written = analysis.config.get("shorthand", {}).get(analysis.learner.label, {}).get(name)
    if isinstance(written, dict) and "powers_of_two" in written:
        ends, stride = written["powers_of_two"][:2], written["powers_of_two"][2:]
        exponents = [*ends, *(round(math.log2(value)) for value in more)]
        wider = [min(exponents), max(exponents)][:: 1 if ends[0] <= ends[1] else -1]
        return f"2^{math.log2(edge):.0f}", f"Widen it to {{powers_of_two: {wider + stride}}}"
    edge_, *added = (repr(value).removesuffix(".0") for value in (edge, *more))
    return edge_, f"Add {' and '.join(added)}"


def _allowed(design: Design, name: str, more: list[float], tried: list[float]) -> list[float]:
    """Those that the config would take. One past the parameter's bound becomes that bound."""
    adapter, allowed = pydantic.TypeAdapter(annotation_of(design, name)), []
    for value in more:
        try:
            allowed.append(adapter.validate_python(value))
        except pydantic.ValidationError as error:
            context = error.errors()[0].get("ctx", {})
            allowed += [context[bound] for bound in ("ge", "le") if bound in context]
    return [value for value in dict.fromkeys(allowed) if value not in tried]
