"""A plan as its jobs see it, without the config or the libraries that read one."""

import dataclasses
import json
from pathlib import Path

from pipeline.core import plugins
from pipeline.core.digests import digest
from pipeline.errors import UserError
from pipeline.experiments.base import Experiment
from pipeline.grid.jobs import Job
from pipeline.grid.looks import at_look
from pipeline.grid.reasons import build_changes, code_changes
from pipeline.grid.work import Task
from pipeline.store import files, lock


class FrozenPlan:
    """Reads what `Plan.freeze` wrote."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "plan.json"
        self.check_current()
        frozen = json.loads(self.path.read_text("utf-8"))
        results, self.plugins, self._experiments, self.varied, jobs, self.latency_seconds = frozen
        self.results = Path(results)
        self.jobs = {
            name: dataclasses.replace(Job(**job), tasks=[Task(*task) for task in job["tasks"]])
            for name, job in jobs.items()
        }

    def check_current(self) -> None:
        """Stops a job that has outlived a killed run, once the next run has begun."""
        if not self.path.exists():
            raise UserError("this job's plan is gone: a later run has taken over")

    def experiment(self, name: str) -> Experiment:
        plugins.load(self.plugins)
        seed, config, code, provenance = self._experiments[name]
        experiment = Experiment(name, seed, config)
        experiment.inputs = provenance["inputs"]
        if experiment.code != code:
            changed = "".join(code_changes(provenance, experiment.provenance))
            raise UserError(
                f"since this run was planned, {changed or 'the code has changed'}; run snakemake "
                "again. A plugin's constants must come out the same in every process"
            )
        experiment.passed = dict(provenance["built"])
        for changed in build_changes(provenance["built"], experiment.built):
            raise UserError(
                f"since this run was planned, {changed}; run snakemake again. A component must "
                "come out the same in every process. List an attribute that cannot change a "
                'number in its class, as in __incidental__ = ("started_at",)'
            )
        experiment.built = provenance["built"]
        look = files.read_json(_look(self.path.parent, name))
        return at_look(experiment, **look) if look else experiment

    def stop(self, name: str, runs: int) -> Path:
        """Tell the later jobs where an experiment with `until: decided` has ended. Returns the file."""
        files.write_json(path := _look(self.path.parent, name), {"runs": runs, "last": True})
        return path

    def branch(self, name: str, runs: int, jobs: dict[str, Job]) -> Path:
        """Freeze a plan for one look of such an experiment, in a folder that is returned."""
        own, listed = self.path.parent, {key: vars(job) for key, job in jobs.items()}
        folder = own / f"look-{digest(name, runs)}"
        frozen = [str(self.results), self.plugins, {name: self._experiments[name]}, {}, listed, 0]
        files.write_json(folder / self.path.name, frozen)
        files.write_json(_look(folder, name), {"runs": runs})
        if (own / lock.ALIVE).exists():  # so that its jobs too end when the run is killed
            (folder / lock.ALIVE).symlink_to((own / lock.ALIVE).absolute())
        return folder


def _look(folder: Path, experiment: str) -> Path:
    return folder / f"runs-{digest(experiment)}.json"
