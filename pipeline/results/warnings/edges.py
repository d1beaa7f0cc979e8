"""Warnings that a better setting may lie beyond what was tried, in the config's own notation."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pydantic

from pipeline.config import ranges
from pipeline.experiments.design import TIMES, Design
from pipeline.experiments.settings import annotation_of
from pipeline.results.analysis import Analysis, swept
from pipeline.results.notation import notation
from pipeline.results.wording import counted, listed
from pipeline.stats import trends

STEP_SIZE = re.compile(r"(?i)(^|[._])(alpha|α|lr|learning_?rate|step_?size)($|[._])")
"""Finds the usual names of step sizes, since a parameter does not declare that it is one."""


def warnings(analysis: Analysis) -> Iterator[str]:
    design, field = analysis.design, analysis.ranking
    scores = analysis.selection_scores[field]
    if analysis.learner.raced:  # It drops the winner's neighbours early, but reports them.
        field = field[np.isin(field, analysis.reportable)]
        scores = analysis.scores(field, analysis.reporting)
    settings, scores = analysis.settings[field], analysis.sign * scores
    for name in swept(analysis):
        if name in design.sampled:
            yield from _crowded(analysis, name)
        elif _is_numeric(analysis, name):
            others = [key for key in design.held(name) if key in (settings.dtype.names or ())]
            upwards = trends.rising_edge(settings, scores, 0, name, others)
            yield from () if upwards is None else _rising(analysis, name, upwards)


def breadth(analyses: Sequence[Analysis]) -> str:
    """Whether the grid is wide enough for these chosen settings. Empty if no number is swept."""
    judged = [a for a in analyses if not a.withheld and any(_is_numeric(a, n) for n in swept(a))]
    if not judged:
        return ""
    ends = [(a.learner.label, list(_ends(a)), any(warnings(a))) for a in judged]
    on_edge, warned = sum(bool(own) for _, own, _ in ends), sum(warns for *_, warns in ends)
    if not (on_edge or warned):
        return (
            "Yes, as far as these runs tell: no chosen setting has the largest or smallest value "
            "tried, other than at a parameter's own bound, and no samples crowd an end."
        )
    where: dict[str, list[str]] = {}
    for label, own, _ in ends:
        where[label] = list(dict.fromkeys([*where.get(label, []), *own]))
    named = "; ".join(f"{label} at the {listed(own)}" for label, own in where.items() if own)
    count = f"{on_edge} of {counted(len(ends), 'chosen setting')} lie{'s' * (on_edge == 1)}"
    sentences = ["No; the warnings say what to add." if warned else "Perhaps not."]
    sentences += [f"{count} on its edge: {named}."] * bool(on_edge)
    if any(own and not warns for _, own, warns in ends):
        sentences.append(
            f"{'Where there is no warning, these' if warned else 'These'} runs show no clear rise "
            "towards the edge, but a better value may still lie beyond it."
        )
    return " ".join(sentences)


def _is_numeric(analysis: Analysis, name: str) -> bool:
    return all(type(value) in (int, float) for value in analysis.design.sweep[name])


def _ends(analysis: Analysis) -> Iterator[str]:
    """Such as "largest alpha", for each end of a list at which the chosen setting could go on."""
    design, chosen = analysis.design, analysis.settings[analysis.chosen]
    for name in swept(analysis):
        if name not in design.sampled and _is_numeric(analysis, name):
            values = sorted(set(design.sweep[name]))
            upwards = bool(chosen[name] == values[-1])
            at_end = len(values) > 1 and (upwards or chosen[name] == values[0])
            if at_end and _allowed(design, name, beyond(values, upwards), values):
                yield f"{'largest' if upwards else 'smallest'} {design.title(name)}"


def _rising(analysis: Analysis, name: str, upwards: bool) -> Iterator[str]:
    design, values = analysis.design, sorted(set(analysis.design.sweep[name]))
    form, numbers = _range(analysis, name)
    edge, further = values[-1 if upwards else 0], beyond(values, upwards)
    if form == "linspace":
        step = (values[-1] - values[0]) / (len(values) - 1) * (1 if upwards else -1)
        further = [type(edge)(float(f"{round(edge + k * step, 14):.12g}")) for k in (1, 2)]
    if not (more := _allowed(design, name, further, values)):
        return
    advice = f"Add {' and '.join(map(_typed, more))}" + " to its `times`" * name.endswith(TIMES)
    if wider := _wider(form, numbers, [*values, *more]):
        advice = f"Widen it to {_in_config(design, name, form, wider)}"
    if partners := [key.removesuffix(TIMES) for key in design.group(name) if key != name]:
        advice += f", with as many more values of {listed(partners)}"
    yield (
        f"scores are still improving at the {'largest' if upwards else 'smallest'} "
        f"{design.title(name)} tried, {notation(edge)}, so a better one may lie beyond it. "
        f"{advice}."
    )


def _crowded(analysis: Analysis, name: str) -> Iterator[str]:
    form, (low, high) = _range(analysis, name)
    design, scale = analysis.design, np.log if form == "log_uniform" else np.asarray
    members = design.slice(analysis.settings, analysis.ranking, name)
    members = analysis.tried[np.isin(analysis.tried, members)]
    shares = (scale(analysis.settings[name][members]) - scale(low)) / (scale(high) - scale(low))
    upwards = trends.crowded_end(shares, analysis.sign * analysis.selection_scores[members])
    if upwards is None:
        return
    end = (high * 10 if upwards else low / 10) if form == "log_uniform" else None
    end = end or (high + (high - low) / 2 if upwards else low - (high - low) / 2)
    end = float(f"{end:.12g}") if isinstance(design.sweep[name][0], float) else round(end)
    if more := _allowed(design, name, [end], [low, high]):
        wider = [low, more[0]] if upwards else [more[0], high]
        if form == "uniform" or wider[0] > 0:
            yield (
                f"the best samples crowd the {'upper' if upwards else 'lower'} end of the range "
                f"of {design.title(name)}, so a better one may lie beyond it. Widen it to "
                f"{_in_config(design, name, form, wider)}, which draws new samples."
            )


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


def _allowed(design: Design, name: str, more: list[float], tried: list[float]) -> list[float]:
    """The values in `more` that are new and valid. One past the parameter's bound becomes that bound.

    A step size of 0 would learn nothing, so halves of the smallest one stand in for it.
    """
    if STEP_SIZE.search(name) and min(more) <= 0:
        more = [value for value in more if value > 0]
        more += [min(*more, *tried) / 2**k for k in range(1, 3 - len(more))]
    adapter, allowed = pydantic.TypeAdapter(annotation_of(design, name)), []
    for value in more:
        try:
            allowed.append(adapter.validate_python(value))
        except pydantic.ValidationError as error:
            context = error.errors()[0].get("ctx", {})
            allowed += [context[bound] for bound in ("ge", "le") if bound in context]
    return [value for value in dict.fromkeys(allowed) if value not in tried]


def _range(analysis: Analysis, name: str) -> tuple[str, Any]:
    """The form of range that an axis was written as, and its numbers. Empty for a plain list."""
    written = analysis.config.get("shorthand", {}).get(analysis.learner.label, {}).get(name)
    for form, numbers in (written or {}).items():
        return ranges.check_range({form: numbers}, ())
    return "", []


def _wider(form: str, numbers: list[Any], values: list[float]) -> list[Any] | None:
    """The numbers for a range of the same form and direction, if one gives just these values."""
    if not form or (form == "powers_of_two" and min(values) <= 0):
        return None
    ends = [min(values), max(values)][:: 1 if numbers[0] <= numbers[1] else -1]
    wider = [*ends, len(values)]
    if form == "powers_of_two":
        wider = [*(round(math.log2(end)) for end in ends), *numbers[2:]]
    return wider if set(ranges.expand(form, wider)) == set(values) else None


def _in_config(design: Design, name: str, form: str, numbers: list[Any]) -> str:
    written = f"{{{form}: [{', '.join(map(_typed, numbers))}]}}"
    if name.endswith(TIMES):
        return f"{{times: {written}, of: {design.ties[name.removesuffix(TIMES)]}}}"
    return written


def _typed(value: float) -> str:
    return repr(value).removesuffix(".0")
