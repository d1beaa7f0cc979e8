"""A suite: several experiments, in all of which each learner has to use one setting."""

import functools
import html
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.experiments.design import common_settings
from pipeline.results import summary
from pipeline.results.analysis import Analysis
from pipeline.results.notation import notation
from pipeline.results.study import Study
from pipeline.results.wording import listed
from pipeline.stats import comparisons, selection, suites
from pipeline.stats.comparisons import Comparison
from pipeline.stats.intervals import Estimate
from pipeline.store import conditions
from pipeline.store.layout import Layout
from pipeline.store.reader import UnknownName

if TYPE_CHECKING:
    import pandas as pd

STATISTIC = "net share of runs won"
COLUMNS = [
    "objective", "first", "second", "runs", "statistic", "difference", "low", "high", "confidence",
    "p", "p_holm", "decided", "improvement", "more_runs", "tuned",
]  # fmt: skip
OWN_PARAMETERS = ("features", "initial_weights")
"""These have to fit each environment, so it needs no remark if they differ."""


class Shared(NamedTuple):
    """One learner's shared setting under one objective. The lists have an entry for each experiment.

    Settings are chosen on the selection runs, and every figure here is from the reporting runs.
    """

    label: str
    analyses: list[Analysis]
    """The shared setting's analysis in each experiment."""
    scaled: list[float]
    """Its mean scaled score: the share of all the experiment's runs that one of its runs beats."""
    best_scaled: list[float]
    """The same for the setting that is chosen for that experiment alone."""
    performance: Estimate
    """The mean of `scaled`, with its interval."""
    retuned: suites.Retuned
    candidates: int
    """How many of its settings all the experiments have."""

    @property
    def sensitivity(self) -> float:
        """What tuning for each experiment would add to the performance. Noise is cut off at 0."""
        return max(float(np.mean(self.best_scaled) - np.mean(self.scaled)), 0.0)


class Suite(Mapping[str, Study]):
    """The studies of a suite, by experiment, and what they say together.

    `learners` and `objectives` are those that all of them have. Wherever an objective is optional,
    the default is the first.
    """

    def __init__(self, name: str, studies: Mapping[str, Study]) -> None:
        self.name, self._studies = name, dict(studies)
        first, *others = self._studies.values()
        self.learners = [label for label in first if all(label in one for one in others)]
        self.objectives = [n for n in first.objectives if all(n in o.objectives for o in others)]
        if not (self.learners and self.objectives):
            kind = "objective" if self.learners else "learner"
            raise UserError(f"no {kind} is in all of {listed(list(self))}, so they form no suite")
        self.confidence = max(one.confidence for one in self.values())
        """What a verdict needs: the most that any of the experiments asks for."""
        self._shared: dict[str, list[Shared]] = {}

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Suite":
        """From a suite's folder, beside which its experiments lie."""
        folder = Path(path).expanduser().absolute()
        index, studies = conditions.read(Layout(folder)) or {}, {}
        for name, expected in index["suite"].items():
            studies[name] = study = Study(folder.parent / name)
            if conditions.config_digest(study.manifest["seed"], study.config) != expected:
                raise UserError(f"{name} has changed since {path} was made; run snakemake")
        return cls(index["name"], studies)

    def __getitem__(self, name: str) -> Study:
        if name not in self._studies:
            raise UnknownName(f"no experiment {name!r}. {choices(name, self)}")
        return self._studies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)

    def shared(self, objective: str | None = None) -> list[Shared]:
        """Each learner's shared setting, in the order of `learners`."""
        objective = objective or self.objectives[0]
        if objective not in self._shared:
            scales = [_Scale(study.analyses(objective)) for study in self.values()]
            self._shared[objective] = [self._share(label, scales) for label in self.learners]
        return self._shared[objective]

    def ranked(self, objective: str | None = None) -> list[Shared]:
        """The same, from the best performance to the worst."""
        return sorted(self.shared(objective), key=lambda one: -float(one.performance.value))

    def _share(self, label: str, scales: list["_Scale"]) -> Shared:
        analyses = [scale.analyses[label] for scale in scales]
        tables = {name: (a.design, a.settings) for name, a in zip(self, analyses, strict=True)}
        common = list(zip(scales, common_settings(label, tables), strict=True))
        chosen = np.argmax(np.mean([scale.merits[label][rows] for scale, rows in common], axis=0))
        shared = [scale.reported(label, rows[chosen]) for scale, rows in common]
        runs = min(scale.scaled[label].shape[1] for scale in scales)
        return Shared(
            label,
            [scale.analyses[label].among(rows[[chosen]]) for scale, rows in common],
            [float(own.mean()) for own in shared],
            [float(scale.reported(label, scale.best(label)).mean()) for scale in scales],
            suites.performance(shared, analyses[0].config["confidence"]),
            suites.retuned(
                np.array([scale.scaled[label][rows, :runs] for scale, rows in common]),
                np.array([scale.scores[label][rows, :runs] for scale, rows in common]),
            ),
            len(common[0][1]),
        )

    def summary(self) -> "pd.DataFrame":
        """A row for each learner, objective and experiment: the shared setting on the reporting runs.

        `performance` and `sensitivity` are the learner's over the whole suite.
        """
        import pandas as pd

        return pd.DataFrame(row for name in self.objectives for row in self._rows(name))

    def _rows(self, objective: str) -> Iterator[dict[str, Any]]:
        every = self.shared(objective)
        collapses = [
            summary.collapses([one.analyses[n] for one in every]) for n in range(len(self))
        ]
        for one, (place, name) in itertools.product(every, enumerate(self)):
            row = summary.row(one.analyses[place], int(collapses[place][one.label].sum()))
            ours = {
                "learner": one.label,
                "objective": objective,
                "experiment": name,
                "performance": float(one.performance.value),
                "performance_low": float(one.performance.low),
                "performance_high": float(one.performance.high),
                "sensitivity": one.sensitivity,
                "scaled": one.scaled[place],
                "best_scaled": one.best_scaled[place],
            }
            del row["learner"], row["objective"]
            yield ours | {f"parameter.{key}" if key in ours else key: row[key] for key in row}

    @functools.cached_property
    def pairs(self) -> list[Comparison]:
        """Every two learners under each objective, the better first, tested as one family."""
        tests = {
            (objective, one.label, other.label): suites.test(one.retuned, other.retuned)
            for objective in self.objectives
            for one, other in itertools.combinations(self.ranked(objective), 2)
        }
        return [
            pair._replace(
                statistic=STATISTIC,
                low=float(np.maximum(pair.low, -1)),
                high=float(np.minimum(pair.high, 1)),
                improvement=(1 + pair.difference) / 2,
            )
            for pair in comparisons.family(tests, self.confidence)
        ]

    def comparisons(self) -> "pd.DataFrame":
        """A row for each of `pairs`. The difference is the share of runs won less the share lost."""
        import pandas as pd

        return pd.DataFrame(self.pairs, columns=Comparison._fields)[COLUMNS]

    def warnings(self) -> list[str]:
        """What a reader should know of the suite. Each study has warnings of its own."""
        every = dict.fromkeys(label for study in self.values() for label in study)
        found = [
            f"{label} is left out, as it is missing from "
            f"{listed([name for name in self if label not in self[name]])}."
            for label in every
            if label not in self.learners
        ]
        from pipeline.results.warnings import learners  # which would slow every `pipeline.load`

        for name, study in self.items():
            found += (f"{name}: {text}" for text in learners.of_imported(study.config))
        for one in (one for objective in self.objectives for one in self.shared(objective)):
            for name, analysis in zip(self, one.analyses, strict=True):
                if lost := analysis.failed + int(analysis.unbounded.sum()):
                    found.append(
                        f"{one.label}, {analysis.objective}: in {name}, {lost} of the shared "
                        f"setting's {analysis.runs} reporting runs failed or grow without bound."
                    )
        for one in self.shared():
            if one.candidates < (most := max(len(a.settings) for a in one.analyses)):
                found.append(
                    f"{one.label}: all the experiments have only {one.candidates:,} of its {most:,} "
                    "settings. The shared one is chosen among those, which may overstate the "
                    "sensitivity; sweep the same values in each."
                )
            settings = [analysis.parameters(analysis.chosen) for analysis in one.analyses]
            for name in dict.fromkeys(itertools.chain(*settings)):
                values = dict.fromkeys(notation(own[name]) for own in settings if name in own)
                if len(values) > 1 and name not in OWN_PARAMETERS:
                    found.append(
                        f"{one.label}: {name} is not shared, as the experiments fix it at "
                        f"{listed(list(values))}. The sensitivity leaves that tuning out."
                    )
        return found

    def __repr__(self) -> str:
        return f"<Suite {self.name!r}: {', '.join(self)}; learners {', '.join(self.learners)}>"

    def _repr_html_(self) -> str:
        heading = f"<p>{html.escape(repr(self)[1:-1])}</p>"
        return heading + summary.as_html(self.summary())


class _Scale:
    """One experiment's scores (settings, runs) of each learner, plain and `suites.scaled`.

    `merits` has each setting's mean on a scale of the selection runs alone, to choose by.
    """

    def __init__(self, analyses: list[Analysis]) -> None:
        self.analyses = own = {analysis.learner.label: analysis for analysis in analyses}
        self.scores = {label: a.sign * a.every_score for label, a in own.items()}
        self.scaled = suites.scaled(self.scores)
        # A learner with one setting has no selection runs of its own, and gives the others' runs.
        runs = min(a.selecting.stop for a in analyses)
        plain = suites.scaled({n: a.sign * a.selection_scores[:, :runs] for n, a in own.items()})
        untied = suites.scaled(
            {n: a.deciding(a.selection_scores, a.selecting)[:, :runs] for n, a in own.items()}
        )
        self.merits = {n: (plain[n] + selection.TIE_BREAK * untied[n]).mean(axis=1) for n in own}

    def best(self, label: str) -> int:
        order = selection.parameter_order(self.analyses[label].learner.settings)
        return int(selection.ranking(self.merits[label][:, None], order)[0])

    def reported(self, label: str, setting: int) -> np.ndarray:
        return self.scaled[label][setting, self.analyses[label].reporting]
