"""The lines of a figure: one for each learner, or for each value of one of its parameters."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.report.figures import scales, style, ticks
from pipeline.report.figures.look import Look, sample
from pipeline.results.analysis import Analysis, swept
from pipeline.results.notation import notation
from pipeline.results.parameters import matching
from pipeline.stats import selection

MARKERS = "os^DvPX*"


class Line(NamedTuple):
    analysis: Analysis
    ranking: np.ndarray
    """The settings that the line may show, from the best to the worst."""
    name: str
    style: dict[str, Any]
    marker: str = "o"

    @property
    def whole(self) -> bool:
        """Whether it stands for all of its learner's settings."""
        return len(self.ranking) == len(self.analysis.ranking)


def sweeping(analyses: Sequence[Analysis], name: str) -> tuple[str, list[Analysis]]:
    """The axis that a name in the config stands for, and the analyses that sweep it."""
    for axis in (name, *(analysis.design.axis(name) for analysis in analyses)):
        if found := [analysis for analysis in analyses if axis in swept(analysis)]:
            return axis, found
    known = {axis for analysis in analyses for axis in swept(analysis)}
    labels = ", ".join(analysis.learner.label for analysis in analyses)
    raise UserError(f"{name!r} is not swept by {labels}. {choices(name, known)}")


def as_written(analysis: Analysis, parameter: str, stored: np.ndarray) -> np.ndarray:
    return np.array([analysis.written(parameter, value) for value in stored.tolist()])


def lines(
    look: Look,
    every: Sequence[Analysis],
    analyses: Sequence[Analysis],
    by: str | None,
    values: Sequence[Any] | None,
) -> Iterator[Line]:
    """A learner that does not sweep `by` keeps one line.

    With one learner, the values have colours. With several, they have dashes and markers. These go
    by the values of `every` learner in the study, so that panels agree.
    """
    if values is not None and not by:
        raise UserError("`values` are those of `by`; name that parameter too")
    axis, split = sweeping(analyses, by) if by else ("", [])
    if any(axis in analysis.design.sampled for analysis in split):
        raise UserError(f"{by} is sampled at random, so no two settings share a value of it")
    known = _values([a for a in every if axis in swept(a)], axis) if split else []
    shown = known if values is None else _picked(split, axis, values)
    for analysis in analyses:
        label = analysis.learner.label
        if analysis not in split:
            yield Line(analysis, analysis.ranking, label, look.line(label))
            continue
        for place, value in enumerate(shown):
            ranking = analysis.tried[analysis.settings[axis][analysis.tried] == value]
            title = look.name(str(by), analysis.design.title(axis))
            name = f"{title} = {_written(look, value)}"
            if len(analyses) > 1:
                name, dashes = f"{look.name(label)}, {name}", style.DASHES[place % 4]
                line = look.line(label) | {"linestyle": dashes}
            else:
                line = style.line(shown, value)
                if not style.styled("axes.prop_cycle"):  # the usual colours stand for learners
                    line = {"color": sample(look.colour_map("viridis"), place, len(shown))}
                line["color"] = look.colour(value, shown, line["color"])
            if len(ranking):
                yield Line(analysis, ranking, name, line, MARKERS[place % len(MARKERS)])


def _written(look: Look, value: Any) -> str:
    """Text that holds maths cannot borrow raised digits from another font."""
    if isinstance(value, str):
        return look.name(value, notation(value))
    return style.verbatim(ticks.typeset(notation(value)))


def _values(analyses: Sequence[Analysis], axis: str) -> list[Any]:
    columns = []
    for analysis in analyses:
        column = np.unique(analysis.settings[axis])
        columns.append(as_written(analysis, axis, column[selection.applies(column)]))
    return scales.in_order(np.concatenate(columns)).tolist()


def _picked(analyses: Sequence[Analysis], axis: str, values: Sequence[Any]) -> list[Any]:
    """The stored values for those that the user typed. Each must be some learner's."""
    picked = []
    for value in values if np.iterable(values) and not isinstance(values, str) else [values]:
        for analysis in analyses:
            try:
                found = matching(analysis.learner.label, analysis.settings, {axis: value})
            except UserError:
                if analysis is analyses[-1]:
                    raise
            else:
                picked.append(analysis.written(axis, analysis.settings[axis][found[0]].item()))
                break
    if not picked:
        raise UserError(f"`values` is empty; {axis} has {_values(analyses, axis)}")
    return list(dict.fromkeys(picked))
