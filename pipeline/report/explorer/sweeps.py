"""The explorer's sweeps: one for each condition, objective and learner."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex

from pipeline.report.explorer import budget
from pipeline.report.explorer.packing import library, packed_json
from pipeline.report.explorer.settings import entries
from pipeline.report.figures import scales, style
from pipeline.results.analysis import Analysis
from pipeline.results.estimates import EstimateAnalysis
from pipeline.results.notation import notation
from pipeline.results.study import Study
from pipeline.stats import selection

MOST_SWEEPS = 600
"""Past this, the later conditions are left to their own pages."""
MOST_VALUES = 100
"""A parameter that has more offers only those of the settings on the page."""


class Explorer(NamedTuple):
    """`headers` has the sweeps with their chosen settings. Each of `sweeps` is unpacked when shown."""

    headers: list[dict[str, Any]]
    sweeps: list[str]
    conditions: int

    @property
    def listing(self) -> str:
        return packed_json(self.headers)

    def with_references(self, lines: Mapping[str, list[Any]]) -> "Explorer":
        """`lines` has each objective's reference lines, each with its `name` and `mean`."""
        headers = [one | {"references": lines.get(one["objective"], [])} for one in self.headers]
        return self._replace(headers=headers)

    @property
    def size(self) -> int:
        """The bytes that it adds to a page, with the plotting library."""
        return len(library()) + len(self.listing) + sum(map(len, self.sweeps))


def explorer(studies: Mapping[str, Study]) -> Explorer:
    """`studies` are by the titles of their conditions."""
    listed: list[tuple[str, Study, Analysis]] = []
    for title, study in studies.items():
        own = [(title, study, a) for name in study.objectives for a in study.ranked(name)]
        if listed and len(listed) + len(own) > MOST_SWEEPS:
            break
        listed += own
    needs = [int(budget.sizes(analysis)[0].sum()) for *_, analysis in listed]
    index: list[dict[str, Any]] = []
    sweeps = []
    for (title, study, analysis), share in zip(
        listed, budget.shares(needs, budget.MOST_NUMBERS), strict=True
    ):
        data, label = sweep(analysis, share), analysis.learner.label
        look = style.line(study, label)
        sweeps.append(packed_json(data))
        index.append(
            {
                "condition": title,
                "objective": analysis.objective,
                "learner": label,
                "legend": style.named(analysis),
                "quantity": style.measured(analysis),
                "statistic": analysis.statistic,
                "score_name": analysis.score_name,
                "sign": analysis.sign,
                "color": to_hex(look["color"]),
                "dashes": str(look["linestyle"]),
                "references": [],
                "chosen": None if analysis.undecided else data["settings"][0] | {"runs": []},
                "parameters": style.swept_values(analysis, analysis.chosen),
            }
        )
    return Explorer(index, sweeps, len({title for title, *_ in listed}))


def sweep(analysis: Analysis, share: int) -> dict[str, Any]:
    """The settings that fit in the share, best first. `at` places each among its axes' values.

    `all_runs` counts those of a setting's runs that diverged and all that ran, of either kind.
    """
    whole, brief = budget.held(analysis, share)
    found = entries(analysis, whole, True) | entries(analysis, brief, False)
    ranked = analysis.ranking[np.isin(analysis.ranking, list(found))]
    names = [name for name in analysis.swept if name in (analysis.settings.dtype.names or ())]
    axes = [_axis(analysis, name, ranked) for name in names]
    places = np.reshape([axis.pop("places") for axis in axes], (len(axes), len(ranked))).T.tolist()
    ranks = {setting: rank for rank, setting in enumerate(analysis.tried.tolist(), 1)}
    learner = analysis.learner
    runs = np.c_[(learner.diverged_at >= 0).sum(axis=1), learner.ran.sum(axis=1)].tolist()
    return {
        "axes": axes,
        "settings": [
            found[setting]
            | {"number": setting, "rank": ranks.get(setting), "at": at, "all_runs": runs[setting]}
            for setting, at in zip(ranked.tolist(), places, strict=True)
        ],
        "ranked": len(ranks),
        "raced": analysis.learner.raced,
        "trimmed": len(found) < int(analysis.learner.ran.any(axis=1).sum()),
        "notes": list(_notes(analysis, len(whole), len(brief))),
    }


def _axis(analysis: Analysis, name: str, shown: np.ndarray) -> dict[str, Any]:
    """A parameter's values in order, and each shown setting's place: -1 where it does not apply."""
    design, column = analysis.design, analysis.settings[name]
    applies: Any = selection.applies(column).reshape(len(column), -1).all(axis=1)
    if column.ndim > 1:
        column = np.array([notation(row) for row in column.tolist()])
    values = scales.in_order(column[applies])
    if len(values) > MOST_VALUES:
        values = scales.in_order(column[shown[applies[shown]]])
    places = np.full(len(shown), -1)
    places[applies[shown]] = scales.index(values, column[shown[applies[shown]]])
    written = (analysis.written(name, value) for value in values.tolist())
    return {
        "title": design.title(name),
        "values": [notation(value, name in design.sampled) for value in written],
        "group": design.group(name)[0],
        "sampled": name in design.sampled,
        "places": places,
    }


def _notes(analysis: Analysis, whole: int, brief: int) -> Iterator[str]:
    """What the page leaves out of this sweep."""
    learner, total = analysis.learner, len(analysis.settings)
    ran = int(learner.ran.any(axis=1).sum())
    if learner.raced:
        ranked = len(analysis.tried)
        why = "the rest ran only as a winner's neighbours or for another objective"
        unranked = f", and ranked {ranked:,} of them here; {why}" * (ranked < ran)
        yield (
            f"The race ran {ran:,} of {total:,} settings{unranked}. It gave reporting runs to "
            f"{len(analysis.reportable):,}. The others have selection runs only, often just one, "
            "and such scores flatter the best. A light evaluation has fewer checkpoints and episodes."
        )
    if whole < ran:
        left = ran - whole - brief
        yield (
            f"To stay small, the page holds the single runs of {whole:,} of {ran:,} settings, and "
            f"only the score and a coarser curve of {brief:,} more"
            f"{f'; it leaves out {left:,}' * (left > 0)}. It prefers the best, and the slices "
            "through the chosen one. pipeline.load has them all."
        )
    if max(analysis.runs, analysis.selecting.stop) > budget.MOST_RUNS:
        yield f"Up to {budget.MOST_RUNS} single runs of each kind are drawn; statistics use all."
    if len(learner.steps) > budget.MOST_POINTS:
        yield f"Curves show {budget.MOST_POINTS} of {len(learner.steps):,} checkpoints; scores use all."
    if total > 1 and analysis.config["interval"] == "bootstrap":
        yield "Only the chosen setting has bootstrap intervals."
    if total > 1 and isinstance(analysis, EstimateAnalysis):
        yield "These are estimates, and the warnings are about the chosen setting's alone."
