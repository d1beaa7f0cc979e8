"""What is left to do for one experiment, as tasks of about a second each."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.grid import costs
from pipeline.grid.survey import State, Survey, report_digest
from pipeline.store import files
from pipeline.store import manifest as manifests
from pipeline.store.memo import Memo


class Task(NamedTuple):
    """The missing cells among `variant.values[start:stop]` in one run: one shard's worth."""

    run: int
    seconds: float
    bytes: int
    cells: int = 1
    label: str = ""
    variant: int = 0
    start: int = 0
    stop: int = 0


class Work:
    def __init__(self, survey: Survey, memo: Memo) -> None:
        self.experiment, self.layout = experiment, layout = survey.experiment, survey.layout
        self.tasks: dict[str, list[Task]] = {"generate": [], "learn": [], "evaluate": []}
        self.homes: set[tuple[Path, Path]] = set()
        """Every shard in use, with the folder where it belongs."""
        self.memory = 0
        self.keep_seconds = 0.0
        self.keeps_all = experiment.config["keep_policies"] == "all"

        seconds, size = costs.experience_seconds(experiment), costs.experience_bytes(experiment)
        for run in range(experiment.runs):
            if path := survey.experience(run):
                self.homes.add((path, layout.experience))
            else:
                self.tasks["generate"].append(Task(run, seconds, size))
        state = State(survey)
        for label in experiment.grids:
            self._add_learner(survey, label, state)
        for tasks in self.tasks.values():
            tasks.sort(key=lambda task: task.run)

        self.manifest = manifest = manifests.read(layout) or {}
        self.published = manifest.get("state") == state.digest() and self._manifest_sound(memo)
        self.kept = self.keeps_all or (self.published and manifest["chosen"] is not None)
        report = manifest.get("report")
        self.reported = (
            self.published
            and report is not None
            and report["digest"] == report_digest(manifest["state"])
            and all(
                memo.checksum(layout.report / name) == sum for name, sum in report["files"].items()
            )
        )

    def _add_learner(self, survey: Survey, label: str, state: State) -> None:
        variants = self.experiment.grids[label].variants
        prices = [costs.Costs(self.experiment, variant) for variant in variants]
        self.memory = max(self.memory, *(price.memory for price in prices))
        block_seconds = max(price.learn_seconds * price.width for price in prices)
        self.keep_seconds += block_seconds * self.experiment.runs
        for number, run, cells in survey.everything(label):
            state.add(cells)
            self.homes.update((path, self.layout.policies(label)) for path in cells.policies.paths)
            for found in cells.returns.values():
                self.homes.update((path, self.layout.evaluations(label)) for path in found.paths)

            price = prices[number]
            seconds = price.evaluate_seconds + (0 if self.keeps_all else price.learn_seconds)
            # Evaluation shards hold the returns, and the performance table a copy.
            stages = {"evaluate": (cells.unevaluated, seconds, 2 * price.returns_bytes)}
            if self.keeps_all:
                stages["learn"] = (cells.policies.missing, price.learn_seconds, price.weights_bytes)
            for stage, (missing, seconds, size) in stages.items():
                wanted, most = np.flatnonzero(missing), price.settings_per_shard(seconds)
                for first in range(0, len(wanted), most):
                    n = min(most, len(wanted) - first)
                    start, stop = int(wanted[first]), int(wanted[first + n - 1]) + 1
                    task = Task(run, n * seconds, n * size, n, label, number, start, stop)
                    self.tasks[stage].append(task)

    def _manifest_sound(self, memo: Memo) -> bool:
        paths = [self.layout.root / name for name in manifests.listed(self.manifest)]
        expected = {path: files.promised_checksum(path) for path in paths}
        for label, entry in self.manifest["learners"].items():
            if entry["performance"]:
                table = self.layout.root / entry["performance"]
                expected[self.layout.performance(label)] = expected[table]
        return all(memo.checksum(path) == checksum for path, checksum in expected.items())
