"""The plan: what a config still needs, given what is on disk. Making one changes no result."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.config.reading import Config, read_config
from pipeline.core.digests import digest
from pipeline.errors import UserError
from pipeline.grid import upgrade
from pipeline.grid.jobs import Job
from pipeline.grid.schedule import Schedule
from pipeline.grid.survey import Survey
from pipeline.grid.varied import VariedWork
from pipeline.grid.work import Work, work_for
from pipeline.store import agent_inputs, conditions, files, lock
from pipeline.store.claims import Claims
from pipeline.store.layout import Layout, distinct
from pipeline.store.ledger import DAMAGED, Collision, ExperimentLedger, IndexLedger, check_folder
from pipeline.store.memo import Memo
from pipeline.store.shards import ShardIndex

SCRATCH = Path(".snakemake/offtrace")


def results_folder(config: Config) -> Path:
    return Path(config.results).expanduser()


def scratch_folder(results: Path) -> Path:
    """Holds a folder for each run in these results, with its frozen plan."""
    return SCRATCH / digest(str(results.resolve()))


class Plan:
    """The `works` that each experiment has left, and the `schedule` of jobs that would do them."""

    def __init__(
        self,
        path: str,
        cores: int | None = 1,
        overrides: Mapping[str, Any] | None = None,
        forced: bool = False,
        read: tuple[Config, Memo] | None = None,
    ) -> None:
        """`cores` is None on a cluster. If `forced`, all that is derived from shards is made again.

        `read` is the config and the memo that it was read with, if the caller has them already.
        """
        self.path, self.overrides, self.forced = path, dict(overrides or {}), forced
        self.memo = memo = read[1] if read else Memo(SCRATCH / "checked.json")
        self.config = read[0] if read else read_config(path, overrides, memo)
        self.results = results_folder(self.config)
        self.scratch = scratch_folder(self.results)
        self.damaged: set[Path] = set()

        def sound(shard: Path) -> bool:
            if memo.checksum(shard) != files.promised_checksum(shard):
                self.damaged.add(shard)
            return shard not in self.damaged

        # Looking in every folder finds the work of relabelled learners and experiments.
        named = [self.results / name for name in self.config.folders]
        if twins := set(named) - set(distinct(named)):
            raise Collision(min(twins), "it leads to the folder of another experiment")
        real = {folder.resolve() for folder in named}
        found = [f for top in self.results.glob("*/") for f in (top, *conditions.folders(top))]
        others = [folder for folder in distinct(found) if folder.resolve() not in real]
        self.layouts = [Layout(folder) for folder in sorted(named + others)]
        shards = ShardIndex(
            [folder for layout in self.layouts for folder in layout.shard_folders()], sound
        )
        for experiment in self.config.experiments.values():
            experiment.inputs["edited"] = agent_inputs.edited(self.layouts, experiment.agents)
        self.works = [
            work_for(Survey(experiment, self.results, shards), memo, forced)
            for experiment in self.config.experiments.values()
        ]
        self.varied = [
            VariedWork(name, members, self.works, memo)
            for name, members in (self.config.varied | self.config.suites).items()
        ]
        self.schedule = Schedule(self.works, cores, self.varied, forced)
        memo.save()

    def claims(self, layout: Layout) -> Claims:
        given = (f" {key}={value}" for key, value in self.overrides.items() if key != "results")
        return Claims(layout, self.path, "".join(sorted(given)))

    def check_names(self) -> None:
        """Refuse, before any work, if a file that is not ours has a name that the run needs."""
        for varied in self.varied:
            varied.check_names()
        for work in self.works:
            if work.published and work.reported and not any(work.tasks.values()):
                continue
            layout = work.layout
            for folder in (*work.survey.folders, layout.tables, layout.superseded):
                check_folder(folder)
            report = (work.manifest.get("report") or {}).get("files", [])
            ExperimentLedger(layout, self.memo.checksum).check(
                [layout.manifest, layout.summary, layout.page]
                + [layout.performance(label) for label in work.experiment.grids]
                + [layout.report / name for name in report]
            )
            IndexLedger(layout).check([layout.overview])

    def check_name(self, work: Work | VariedWork, path: Path) -> None:
        """The same, for a file that is made only on request."""
        ExperimentLedger(work.layout, self.memo.checksum).check([path])

    def check_disk(self, jobs: Iterable[Job]) -> None:
        jobs = list(jobs)
        needed = sum(task.bytes for job in jobs for task in job.tasks) + 2**24
        exported = sum(t.bytes for job in jobs for t in job.tasks if job.rule.startswith("export"))
        free = shutil.disk_usage(self.results).free
        if needed > free:
            raise UserError(
                f"not enough disk space: this needs {needed / 1e9:,.2f} GB in {self.results}, and "
                f"{free / 1e9:,.2f} GB are free. Make room (`offtrace clean`), keep fewer "
                "checkpoints, or set `keep_policies: best`"
                + f". The arrays that you asked for take {exported / 1e9:,.2f} GB"
                * bool(exported)
            )

    def tidy(self) -> None:
        """With the lock held: clear what a killed run left, and put shards where they belong."""
        files.remove_temporaries(self.results)
        for folder in (f for one in self.varied for f in (one.layout.root, one.layout.report)):
            files.remove_temporaries(folder)
        for work in self.works:
            layout = work.layout
            fixed = [layout.root, layout.tables, layout.performances, layout.report]
            for folder in (*fixed, layout.root / "policies", *layout.shard_folders()):
                files.remove_temporaries(folder)
            for shard in self.damaged:
                if shard.is_relative_to(layout.root) and files.is_plain(shard):
                    check_folder(layout.superseded)
                    layout.superseded.mkdir(exist_ok=True)
                    shutil.move(shard, layout.superseded / f"{shard.name}{DAMAGED}")
        for shard, home in (pair for work in self.works for pair in work.homes):
            if shard.parent != home:
                with files.linked(shard, home) as partial:
                    partial.replace(home / shard.name)

    def begin(self, folder: Path, latency_seconds: float = 0) -> None:
        """With the lock held: make the results folder ready for jobs, and freeze the plan."""
        shutil.rmtree(self.scratch, ignore_errors=True)  # stops the jobs of a killed run
        with lock.without_jobs(self.results):
            self.tidy()
        upgrade.set_aside(self.results, self.works)
        for work in self.works:
            self.claims(work.layout).add(work.survey.keys())
            for identity in work.experiment.agents:
                agent_inputs.share(self.layouts, work.layout, identity)
        self.freeze(folder, latency_seconds)

    def freeze(self, folder: Path, latency_seconds: float = 0) -> None:
        """Write all that jobs need, so that none of them reads the config again."""
        experiments = {
            name: [experiment.seed, experiment.config, experiment.code, experiment.provenance]
            for name, experiment in ((w.experiment.name, w.experiment) for w in self.works)
        }
        jobs = {name: vars(job) for name, job in self.schedule.jobs.items()}
        written = self.config.written
        varied = {one.name: one.index | {"written": written.get(one.name)} for one in self.varied}
        frozen = [
            str(self.results),
            self.config.plugins,
            experiments,
            varied,
            jobs,
            latency_seconds,
        ]
        files.write_json(folder / "plan.json", frozen)
