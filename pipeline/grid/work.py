"""What is left to do for one experiment, as tasks of about a second each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.grid import costs, looks
from pipeline.grid.costs import Costs
from pipeline.grid.reasons import reasons
from pipeline.grid.survey import Cells, State, Survey, report_digest
from pipeline.stats import racing
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.ledger import ExperimentLedger
from pipeline.store.memo import Memo


class Task(NamedTuple):
    """The missing cells among `variant.values[start:stop]`, in `span` runs from `run` on.

    A race's task stands for all of a learner's race; what it will compute is only estimated.
    """

    run: int
    seconds: float
    bytes: int
    cells: int = 1
    label: str = ""
    variant: int = 0
    start: int = 0
    stop: int = 0
    span: int = 1

    @property
    def runs(self) -> range:
        return range(self.run, self.run + self.span)


class Work:
    """The `tasks` that an experiment has left, by stage.

    `published` says that its manifest and tables are up to date, `reported` that its report is, and
    `kept` that the weights which it must keep are stored. `prices` has each variant's `Costs`.
    If it is `open_ended`, it adds runs until it is decided, and the tasks are the most that it may do.
    """

    def __init__(self, survey: Survey, memo: Memo, forced: bool = False) -> None:
        self.experiment, self.layout = experiment, layout = survey.experiment, survey.layout
        self.survey = survey
        self.open_ended = looks.is_open_ended(experiment)
        self.tasks: dict[str, list[Task]] = {
            "generate": [],
            "learn": [],
            "evaluate": [],
            "race": [],
            "agents": [],
        }
        self.homes: set[tuple[Path, Path]] = set()
        """Every shard that is of use, with the folder where it belongs."""
        self.prices = {
            label: [Costs(experiment, variant) for variant in grid.variants]
            for label, grid in experiment.grids.items()
        }

        state = State(survey)
        self._add_experience(survey)
        for label in experiment.grids:
            if experiment.races(label):
                self._add_race(survey, label)
            else:
                self._add_grid(survey, label, state)

        self.manifest = manifest = manifests.read(layout) or {}
        self.current = current = manifest.get("state") == state.digest()
        self.published = current and self._manifest_sound(memo)
        if self.published:
            for stage in ("race", "agents"):
                raced = {label for label, entry in manifest["learners"].items() if entry["raced"]}
                self.tasks[stage] = [task for task in self.tasks[stage] if task.label not in raced]
        for tasks in self.tasks.values():
            tasks.sort(key=lambda task: task.run)
        self.kept = experiment.keeps_all or (self.published and manifest["chosen"] is not None)
        self.reported = current and not forced and self._report_sound(memo)
        self.published &= not forced
        ledger = ExperimentLedger(layout, memo.checksum)
        self.fresh = {path for path in survey.derived if not forced and self._fresh(path, ledger)}
        """The derived arrays that are up to date."""

    def _fresh(self, path: Path, ledger: ExperimentLedger) -> bool:
        kind, label = self.survey.derived[path]
        if self.open_ended:
            return False
        if kind == "performance":
            if self.published:
                return bool(self.manifest["learners"][label]["performance"])
            scoring = ("evaluate",) if self.experiment.grids[label].stores_weights else self.tasks
            if any(task.label == label for stage in scoring for task in self.tasks[stage]):
                return False
        return ledger.owns(path) and ledger.inputs(path) == self.survey.inputs(path)

    def why_again(self) -> str | None:
        """A sentence on why finished work is being redone, if any is."""
        found = reasons(self.experiment, self.manifest) if any(self.tasks.values()) else []
        return f"{self.experiment.name}: computing again, as {'; '.join(found)}" if found else None

    def _add_experience(self, survey: Survey) -> None:
        experiment, layout = self.experiment, self.layout
        seconds, size = costs.experience_seconds(experiment), costs.experience_bytes(experiment)
        for run in range(experiment.runs):
            found = {layout.experience: survey.experience(run), layout.notes: survey.notes(run)}
            self.homes.update((path, home) for home, path in found.items() if path)
            if not survey.generated(run):
                self.tasks["generate"].append(Task(run, seconds, size))

    def _note(self, label: str, cells: Cells) -> None:
        self.homes.update((path, self.layout.policies(label)) for path in cells.policies.paths)
        for found in cells.returns.values():
            self.homes.update((path, self.layout.evaluations(label)) for path in found.paths)

    def _add_grid(self, survey: Survey, label: str, state: State) -> None:
        full, keeps_all = self.experiment.full, self.experiment.keeps(label)
        grid = self.experiment.grids[label]
        latest: dict[tuple[int, int, int], int] = {}
        for number, run, cells in survey.everything(label):
            state.add(cells)
            self._note(label, cells)
            price = self.prices[label][number]
            seconds = price.evaluate_seconds(full) + (0 if keeps_all else price.profile.seconds)
            # Evaluation shards hold the returns, and the performance table a copy.
            stages = {"evaluate": (cells.unevaluated, seconds, 2 * price.returns_bytes(full))}
            stages = stages if self.experiment.objectives else {}
            if keeps_all:
                unlearned = survey.unlearned(label, cells)
                learning = "agents" if grid.own_process else "learn"
                stages[learning] = unlearned, price.profile.seconds, price.weights_bytes
                if "evaluate" in stages and not grid.stores_weights:  # learning scores them too
                    stages["evaluate"] = cells.unevaluated & ~unlearned, *stages["evaluate"][1:]
            for stage, (missing, seconds, size) in stages.items():
                tasks, wanted = self.tasks[stage], np.flatnonzero(missing)
                most = price.settings_per_shard(seconds, full)
                for first in range(0, len(wanted), most):
                    n = min(most, len(wanted) - first)
                    key = number, int(wanted[first]), int(wanted[first + n - 1]) + 1
                    task = Task(run, n * seconds, n * size, n, label, *key)
                    if stage == "learn":
                        old = tasks[latest[key]] if key in latest else None
                        if old and old.runs.stop == run and old.span < price.profile.runs:
                            tasks[latest[key]] = _joined(old, task)
                            continue
                        latest[key] = len(tasks)
                    tasks.append(task)

    def _add_race(self, survey: Survey, label: str) -> None:
        experiment, grid = self.experiment, self.experiment.grids[label]
        choosing, objectives = experiment.config["selection_runs"], len(experiment.objectives)
        light, before = 0, 0
        for alive, runs in racing.rounds(grid.count, choosing):
            # Objectives mostly agree on who goes on.
            field = alive * (1 + objectives) // 2 if before else alive
            light += min(grid.count, field) * max(runs - before, 1)
            before = runs
        slices = grid.design.most_finalists
        light += min(grid.count, objectives * slices) * (experiment.runs - choosing)
        full = objectives * experiment.runs
        done = 0
        for is_light in (False, True):
            for _, _, cells in survey.everything(label, is_light):
                self._note(label, cells)
                done += is_light * int(np.count_nonzero(~cells.unevaluated))
        left = max(1 - done / (light + full), 0.01)

        seconds = size = 0.0
        for variant, price in zip(grid.variants, self.prices[label], strict=True):
            for count, fidelity in ((light, experiment.light), (full, experiment.full)):
                share = left * count * variant.count / grid.count
                seconds += share * (price.profile.seconds + price.evaluate_seconds(fidelity))
                size += share * (
                    price.returns_bytes(fidelity) + experiment.keeps_all * price.weights_bytes
                )
        cells_left = int(left * (light + full))
        self.tasks["agents" if grid.own_process else "race"].append(
            Task(0, seconds, int(size), cells_left, label, span=experiment.runs)
        )

    def _manifest_sound(self, memo: Memo) -> bool:
        paths = [self.layout.root / name for name in manifests.listed(self.manifest)]
        expected = {path: files.promised_checksum(path) for path in paths}
        for label, entry in self.manifest["learners"].items():
            if entry["performance"]:
                table = self.layout.root / entry["performance"]
                expected[self.layout.performance(label)] = expected[table]
        return all(memo.checksum(path) == checksum for path, checksum in expected.items())

    def _report_sound(self, memo: Memo) -> bool:
        report = self.manifest["report"]
        if report is None or report["digest"] != report_digest(self.manifest["state"]):
            return False
        found = {name: memo.checksum(self.layout.report / name) for name in report["files"]}
        return bool(found == report["files"]) and self.layout.overview.is_file()


def work_for(survey: Survey, memo: Memo, forced: bool = False) -> Work:
    """An experiment's work. With `until: decided`, it is for the runs that it ended at, if current."""
    experiment, layout = survey.experiment, survey.layout
    if looks.is_open_ended(experiment) and (stored := manifests.read(layout)):
        ended = looks.at_look(experiment, min(stored["config"]["runs"], experiment.runs), last=True)
        if (work := Work(Survey(ended, layout.results, survey.shards), memo, forced)).current:
            return work
    return Work(survey, memo, forced)


def _joined(first: Task, second: Task) -> Task:
    """One task for the runs of both, for a learner that trains several runs side by side."""
    totals = {
        name: getattr(first, name) + getattr(second, name)
        for name in ("seconds", "bytes", "cells", "span")
    }
    return first._replace(**totals)
