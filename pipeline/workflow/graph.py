"""The files by which Snakemake follows the plan.

Snakemake deletes a job's outputs before it runs and when it fails, so no job has a result as its
output. There are three kinds of file:

- A *job's marker* lies in a folder of this run's own, beside the frozen plan.
- A *public file*, such as summary.csv, is put in place by a job. It is the output of a rule that
  has no action and waits for that job. Snakemake never deletes the outputs of such a rule.
- A *stage's marker* stands for generating or learning in one experiment, which leave only shards.

The last two are made to run by a new input, the plan file, whenever the plan has jobs for them.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pipeline.errors import UserError, choices
from pipeline.grid.jobs import REPEATS
from pipeline.grid.plan import SCRATCH, Plan
from pipeline.store.layout import Layout
from pipeline.store.ledger import ExperimentLedger

STAGES = SCRATCH / "stages"
FIGURES = (
    r"(?:(?:learning_curves|differences|cut_off|sensitivity|best|runs|map|conditions|training|metric"
    r"|swarm|policy_map)-[^/]+|time_profile|time_by_episode|coverage|trajectories|policy_map"
    r"|divergence)\.(?:png|pdf|svg)|(?:episode|expert)\.gif"
)
"""The names that a report's figures may have. Other files are left to the user's own rules."""


def nameable(text: object) -> bool:
    """Whether Snakemake can name it: it takes `{x}` and `<x>` for variables, a repeat for a cycle."""
    return not re.search(f"[{{}}<>]|{REPEATS}", str(text))


class Graph:
    """Lists each rule's inputs. `folder` is this run's own, and `gathering` is for `--report`."""

    def __init__(self, plan: Plan, folder: Path, gathering: bool = False) -> None:
        self.gathering = gathering
        self.plan, self.folder, self.schedule = plan, folder, plan.schedule
        self.works = {work.experiment.name: work for work in plan.works}
        self.varied = {one.name: one for one in plan.varied}
        self.trigger = folder / "plan.json"
        folder.mkdir(parents=True)
        self.trigger.touch()
        self.due: dict[Path, list[str]] = dict(self.schedule.makers)
        """The jobs that each public file and each stage's marker waits for."""
        for (name, stage), jobs in self.schedule.stages.items():
            marker = self.stage(name, stage)
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.open("a").close()
            self.due[marker] = jobs

    def is_ours(self, path: str) -> bool:
        return Path(path).is_relative_to(SCRATCH) or Path(path) in self.due

    def stage(self, experiment: str, stage: str) -> Path:
        return STAGES / self.plan.scratch.name / experiment / stage

    def markers(self, jobs: Iterable[str]) -> list[str]:
        return [str(self.schedule.jobs[name].marker(self.folder, name)) for name in jobs]

    def _inputs(self, outputs: list[Path], earlier: Iterable[Path]) -> list[Any]:
        from snakemake.io import ancient

        earlier, jobs = list(filter(self._known, earlier)), self.due[outputs[0]]
        if not jobs:  # the edges that remain only show the way that the data came
            edge: Any = str if self.plan.forced else ancient
            return [edge(str(path)) for path in earlier if not self.due[path]]
        planned = self.trigger.stat().st_mtime
        for path in outputs:
            if path.exists() and path.stat().st_mtime >= planned:  # as from a clock that is ahead
                os.utime(path, (planned - 1, planned - 1))
        return [*map(str, earlier), *self.markers(jobs), str(self.trigger)]

    def _known(self, path: Path) -> bool:
        return nameable(path) and all(map(nameable, (path.stem, *path.parts)))

    def _layout(self, experiment: str, learner: str | None = None) -> Layout:
        if experiment in self.varied:
            first = self.varied[experiment].works[0].layout.root
            suite = "suite" in self.varied[experiment].index
            what = (
                "is a suite, so ask for an experiment's"
                if suite
                else "has `vary`, so ask for a condition's"
            )
            raise UserError(f"{experiment} {what} array, as in {first}")
        work = self.works[experiment]
        if learner is not None and learner not in work.experiment.grids:
            raise UserError(f"the experiment {experiment} has no learner {learner!r}")
        return work.layout

    def _performances(self, experiment: str) -> list[Path]:
        work = self.works[experiment]
        return [work.layout.performance(label) for label in work.experiment.grids]

    def generated(self, experiment: str) -> list[Any]:
        return self._inputs([self.stage(experiment, "generate")], [])

    def learned(self, experiment: str) -> list[Any]:
        return self._inputs([self.stage(experiment, "learn")], [self.stage(experiment, "generate")])

    def performance(self, experiment: str, learner: str) -> list[Any]:
        path = self._layout(experiment, learner).performance(learner)
        return self._inputs([path], [self.stage(experiment, "learn")])

    def report(self, experiment: str) -> list[Any]:
        if varied := self.varied.get(experiment):
            layout, earlier = varied.layout, [work.layout.summary for work in varied.works]
        else:
            layout, earlier = self._layout(experiment), self._performances(experiment)
        inputs = self._inputs([layout.summary, layout.page], earlier)
        return inputs + self._shown(experiment, (".png", ".gif"))

    def figure(self, experiment: str, figure: str) -> list[Any]:
        """A figure that the current report lacks is drawn with the full report."""
        work = self.varied.get(experiment) or self.works[experiment]
        path, drawn, jobs = work.layout.report / figure, self._drawn(experiment), []
        if figure not in drawn:
            self.plan.check_name(work, path)
            if not (jobs := self.schedule.full_reports[experiment]):
                raise UserError(f"{experiment} has no figure {figure}. {choices(figure, drawn)}")
        self.due[path] = jobs
        return self._inputs([path], [])

    def _drawn(self, experiment: str) -> list[str]:
        """The files of the experiment's report, unless that is out of date."""
        work = self.varied.get(experiment) or self.works[experiment]
        return [] if self.due[work.layout.summary] else list(work.manifest["report"]["files"])

    def experience(self, experiment: str) -> list[Any]:
        path = self._layout(experiment).all_experience
        if self.works[experiment].experiment.source.online:
            raise UserError(f"{experiment} has no experience.npy: online learners share none")
        return self._export(experiment, path, "generate")

    def policies(self, experiment: str, learner: str) -> list[Any]:
        path = self._layout(experiment, learner).all_policies(learner)
        if path not in self.due:
            raise UserError(f"{learner} has scores and no weights, so it has no array of policies")
        return self._export(experiment, path, "learn")

    def _export(self, experiment: str, path: Path, stage: str) -> list[Any]:
        self.plan.check_name(self.works[experiment], path)
        return self._inputs([path], [self.stage(experiment, stage)])

    def exports(self) -> list[str]:
        """The arrays that are made on request, where they have been."""
        found = []
        for work in self.works.values():
            ledger = ExperimentLedger(work.layout, self.plan.memo.checksum)
            derived = work.survey.derived.items()
            found += [p for p, (kind, _) in derived if kind != "performance" and ledger.owns(p)]
        return [str(path) for path in found if self._known(path)]

    def goal(self, stage: str) -> list[Any]:
        """A stage's inputs. With none at all, its rule would run in the place of "Nothing to be done"."""
        inputs = [os.curdir, *self.markers(self.schedule.goals[stage])]
        stage = "aggregate" if stage == "full_report" else stage
        for name, work in self.works.items():
            paths = {
                "evaluate": self._performances(name),
                "aggregate": [work.layout.summary, work.layout.page],
            }.get(stage, [self.stage(name, stage)])
            shown = self._shown(name, ("summary.csv", "index.html")) * (stage == "aggregate")
            inputs += shown or map(str, filter(self._known, paths))
        for name, varied in self.varied.items() if stage == "aggregate" else ():
            paths = [varied.layout.summary, varied.layout.page]
            shown = self._shown(name, ("summary.csv", "index.html"))
            inputs += shown or map(str, filter(self._known, paths))
        return inputs

    def _shown(self, experiment: str, endings: tuple[str, ...]) -> list[Any]:
        """Files for `snakemake --report`, which gets none from a report that is out of date."""
        from snakemake.io import ancient, report

        work = self.varied.get(experiment) or self.works[experiment]
        names = self._drawn(experiment) if self.gathering else []
        paths = (work.layout.report / name for name in names if name.endswith(endings))
        return [report(ancient(str(p)), category=experiment) for p in paths if self._known(p)]
