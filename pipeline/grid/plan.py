"""The plan: what a config still needs, given what is on disk. Making one changes no result."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.grid.config import read_config
from pipeline.grid.jobs import Job, Schedule
from pipeline.grid.survey import Survey
from pipeline.grid.work import Work
from pipeline.store import files
from pipeline.store.layout import Layout
from pipeline.store.memo import Memo
from pipeline.store.shards import Shelf

SCRATCH = Path(".snakemake/offtrace")


class Plan:
    def __init__(
        self, path: str, cores: int | None = 1, overrides: Mapping[str, Any] | None = None
    ) -> None:
        """`cores` is None on a cluster."""
        memo = Memo(SCRATCH / "checked.json")
        self.config = read_config(path, overrides, memo)
        self.results = Path(self.config.results).expanduser()
        self.damaged: set[Path] = set()

        def sound(shard: Path) -> bool:
            if memo.checksum(shard) != files.promised_checksum(shard):
                self.damaged.add(shard)
            return shard not in self.damaged

        # Looking in every folder finds the work of relabelled learners and experiments.
        self.layouts = [Layout(folder) for folder in sorted(self.results.glob("*/"))]
        shelf = Shelf(
            [folder for layout in self.layouts for folder in layout.shard_folders()], sound
        )
        self.works = [
            Work(Survey(experiment, self.results, shelf), memo)
            for experiment in self.config.experiments.values()
        ]
        self.schedule = Schedule(self.works, cores)
        memo.save()

    def check_disk(self, jobs: Iterable[Job]) -> None:
        needed = sum(task.bytes for job in jobs for task in job.tasks) + 2**24
        free = shutil.disk_usage(self.results).free
        if needed > free:
            raise UserError(
                f"not enough disk space: this needs {needed / 1e9:,.2f} GB in {self.results}, and "
                f"{free / 1e9:,.2f} GB are free. Make room (`offtrace clean`), keep fewer "
                "checkpoints, or set `keep_policies: best`"
            )

    def tidy(self) -> None:
        """With the lock held: clear what a killed run left, and put shards where they belong."""
        for work in self.works:
            layout = work.layout
            for folder in [
                layout.root,
                layout.tables,
                layout.root / "performance",
                *layout.shard_folders(),
            ]:
                for path in folder.glob(".*.partial"):
                    files.remove(path)
            for shard in self.damaged:
                if shard.is_relative_to(layout.root):
                    layout.superseded.mkdir(exist_ok=True)
                    shard.replace(layout.superseded / f"{shard.name}.damaged")
        for shard, home in (pair for work in self.works for pair in work.homes):
            if shard.parent != home:
                files.link(shard, home / shard.name)

    def freeze(self, folder: Path) -> None:
        """Write all that jobs need, so that none of them reads the config again."""
        experiments = {
            name: [experiment.seed, experiment.config, experiment.inputs, experiment.code]
            for name, experiment in self.config.experiments.items()
        }
        jobs = {name: vars(job) for name, job in self.schedule.jobs.items()}
        frozen = [str(self.results), self.config.plugins, experiments, jobs]
        files.write_json(folder / "plan.json", frozen)
