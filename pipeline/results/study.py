"""What `pipeline.load` returns for an experiment, or for one condition of it."""

import functools
import html
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.results import labelled, summary
from pipeline.results.analysis import Analysis, standing
from pipeline.results.components import Components
from pipeline.results.stored_learner import StoredLearner
from pipeline.stats import pooled, sequential
from pipeline.stats.comparisons import Comparison
from pipeline.stats.visitation import Visits, bounded
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout
from pipeline.store.learner_reader import LearnerStore
from pipeline.store.reader import Store, UnknownName

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from pipeline.environments.base import Environment
    from pipeline.experiments.base import Experiment
    from pipeline.policies.acting import Policy
    from pipeline.results.films import Gif
    from pipeline.results.references import Reference


class Study(Mapping[str, StoredLearner]):
    """An experiment's results, by learner: `study["ace-direct"]`.

    `store` reads the folder at `path`, and `components` rebuilds the experiment when something has
    to be computed. Wherever an objective is optional, the default is the config's first.
    """

    def __init__(self, path: str | os.PathLike[str] | Store) -> None:
        self.store = store = path if isinstance(path, Store) else Store(path)
        self.components = Components(store)
        self.path, self.manifest, self.name = store.path, store.manifest, store.name
        self.config, self.objectives = store.config, store.objectives
        self.runs, self.steps, self.online = store.runs, store.steps, store.online
        self._learners = {
            label: StoredLearner(LearnerStore(store, label), self.components)
            for label in self.manifest["learners"]
        }

    def __getitem__(self, label: str) -> StoredLearner:
        if label not in self._learners:
            raise UnknownName(f"no learner {label!r}. {choices(label, self)}")
        return self._learners[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._learners)

    def __len__(self) -> int:
        return len(self._learners)

    def experience(self, run: int) -> np.ndarray:
        """The run's transitions: a structured array (steps,), mapped from its file."""
        return self.store.experience(run)

    def notes(self, run: int) -> np.ndarray | None:
        """What the source of experience recorded of its own work, if it keeps notes."""
        return self.store.notes(run)

    @property
    def experiment(self) -> "Experiment":
        return self.components.experiment

    @property
    def environment(self) -> "Environment":
        return self.components.environment

    def behaviour(self) -> "Policy":
        """The policy that made the experience, such as the expert."""
        return self.components.behaviour()

    def references(self, objective: str | None = None) -> list["Reference"]:
        """What the behaviour and a random policy score, where that can be known."""
        from pipeline.results.references import Reference

        objective = objective or self.objectives[0]
        if objective not in self.known_references:
            found = self.components.references(objective)
            self.known_references[objective] = [line._asdict() for line in found]
        return [Reference(**line) for line in self.known_references[objective]]

    @functools.cached_property
    def known_references(self) -> dict[str, list[dict[str, Any]]]:
        """The reference lines that need no computing, by objective: at first, the report's."""
        stored = manifests.findings(Layout(self.path), self.manifest).get("references", {})
        return {name: record["lines"] for name, record in stored.items() if record["inputs"]}

    def analysis(self, label: str, objective: str | None = None) -> Analysis:
        return self[label].analysis(objective)

    def analyses(self, objective: str | None = None) -> list[Analysis]:
        return [self.analysis(label, objective) for label in self]

    def ranked(self, objective: str | None = None) -> list[Analysis]:
        """From the best estimate to the worst; of equals, the sounder first."""
        return sorted(self.analyses(objective), key=standing)

    def collapsed(self, objective: str | None = None) -> dict[str, int]:
        """How many reporting runs of each learner failed, or scored below one shared threshold."""
        collapses = summary.collapses(self.analyses(objective))
        return {label: int(own.sum()) for label, own in collapses.items()}

    def summary(self) -> "pd.DataFrame":
        """A row for each learner and objective: the chosen setting on the reporting runs."""
        import pandas as pd

        if not self.objectives:
            return pd.DataFrame(columns=["learner", "objective", "estimate", "low", "high"])
        collapsed = {objective: self.collapsed(objective) for objective in self.objectives}
        return pd.DataFrame(
            summary.row(self.analysis(label, objective), collapsed[objective][label])
            for label in self
            for objective in self.objectives
        )

    @property
    def confidence(self) -> float:
        """What a verdict needs: the config's `confidence`, or more with `until: decided`."""
        return sequential.confidence(self.config)

    @functools.cached_property
    def pairs(self) -> list[Comparison]:
        """Every two learners under each objective, the better first, tested as one family."""
        return summary.pairs([self.ranked(name) for name in self.objectives])

    def undecided(self) -> list[Comparison]:
        """The `pairs` with an objective's leader that are neither decided nor equivalent."""
        leaders = {name: self.ranked(name)[0].learner.label for name in self.objectives}
        return [
            pair
            for pair in self.pairs
            if leaders[pair.objective] in (pair.first, pair.second)
            and not (pair.decided or pair.equivalent)
        ]

    def comparisons(self) -> "pd.DataFrame":
        """A row for each of `pairs`."""
        import pandas as pd

        table = pd.DataFrame(self.pairs, columns=Comparison._fields)
        return table if self.config.get("margin") else table.drop(columns="equivalent")

    def rivals(self, label: str, objective: str | None = None) -> np.ndarray:
        """The numbers of the settings that the reporting runs cannot show worse than the chosen."""
        return self.analysis(label, objective).rivals

    def gains(self, objective: str | None = None) -> dict[str, np.ndarray]:
        """Each learner's reporting runs, on the scale that pools use."""
        return summary.gains(self.analyses(objective))

    def chances(self, label: str, objective: str | None = None) -> np.ndarray:
        """(settings,): how often each is chosen on resamples of the selection runs.

        That overstates how often fresh runs would choose it. After a race only the settings of
        its last round take part.
        """
        return self.analysis(label, objective).selection_probabilities()

    def to_xarray(self) -> "xr.DataArray":
        """(learner, objective, run, step): the reported curves, and NaN on the other runs.

        What a run lost to divergence is infinitely bad, so that no average skips it.
        """
        return labelled.chosen_array([self.analyses(name) for name in self.objectives])

    def to_dataframe(self) -> "pd.DataFrame":
        """Every learner's `to_dataframe`, one after another."""
        import pandas as pd

        return pd.concat([self[label].to_dataframe() for label in self], ignore_index=True)

    def warnings(self) -> list[str]:
        """What a reader should know before quoting a result, as in the report."""
        from pipeline.results.warnings import learners, logs, target

        logged = self.config["experience"]["name"] == "log"
        found = list(logs.warnings(self.store, self.environment.space)) if logged else []
        if self.config.get("predict") and not (logged or self.store.online):
            found += target.warnings(self.components.experiment, self.experience(0))
        found += learners.of_imported(self.config)
        for learner in self.values() if self.objectives else ():
            found += learners.warnings([learner.analysis(name) for name in self.objectives])
        return found

    def visits(self, transitions: np.ndarray | None = None, bins: int = 10) -> Visits:
        """Count the visits in any transitions of this environment; by default, the first run's.

        Continuous actions all count as action 0.
        """
        rows = self.experience(0) if transitions is None else transitions
        space = bounded(self.environment.space, rows["observation"])
        if self.environment.continuous_actions:
            return Visits(space, 1, bins).add(rows["observation"], np.zeros(len(rows)))
        return Visits(space, self.environment.actions, bins).add(
            rows["observation"], rows["action"]
        )

    def film(
        self,
        seed: int = 0,
        max_steps: int = 1000,
        frames: int = 200,
        *,
        fps: float | None = None,
        show_step: bool = True,
    ) -> "Gif":
        """An episode of the expert, or of whichever behaviour made the experience: see `plots.film`."""
        from pipeline.results.films import film

        return film(
            self.environment,
            self.behaviour(),
            seed,
            max_steps,
            frames,
            fps=fps,
            show_step=show_step,
        )

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {self.runs} runs; learners {', '.join(self)}>"

    def _repr_html_(self) -> str:
        steps = f"{self.runs} runs of {self.steps[-1]:,} steps"
        heading = f"<p><b>{html.escape(self.name)}</b>: {steps}</p>"
        if not self.objectives:
            return f"{heading}<p>Learners: {html.escape(', '.join(self))}. None is evaluated.</p>"
        if not all(self[label].arrays.entry["performance"] for label in self):
            learners = html.escape(", ".join(self))
            return f"{heading}<p>Learners: {learners}. Run <code>snakemake evaluate</code>.</p>"
        table = self.summary()
        analyses = [self.analysis(label, name) for label in self for name in self.objectives]
        if any(analysis.too_few for analysis in analyses):
            runs = (", ".join(map("{:.5g}".format, a.reported_scores[:20])) for a in analyses)
            table.insert(table.columns.get_loc("high") + 1, "scores", list(runs))
        return heading + summary.as_html(table)


def pool(studies: Sequence[Study], objective: str | None = None) -> pooled.Pool:
    """The scores of the learners whose labels are in all of the studies.

    Args:
        studies: From `pipeline.load`, each of another experiment.
        objective: By default, the first study's first.

    Returns:
        What `plots.interquartile_means` and `plots.performance_profiles` take.
    """
    if not studies:
        raise UserError("there are no studies to pool")
    varied = [study.name.partition("/")[0] for study in studies if "/" in study.name]
    if len(set(varied)) < len(varied):
        raise UserError("an experiment's conditions are not independent, so pool only one of them")
    objective = objective or studies[0].objectives[0]
    if len({study.name for study in studies}) < len(studies):
        raise UserError(f"experiments need distinct names, not {[s.name for s in studies]}")
    gains = {study.name: study.gains(objective) for study in studies}
    for name in (name for name, own in gains.items() if not own):
        raise UserError(
            f"a pool measures gains over the untrained policy, and {name} has no such gain in "
            f"{objective}. Leave it out, or use a suite, which needs no score at step 0"
        )
    return pooled.common(objective, gains)
