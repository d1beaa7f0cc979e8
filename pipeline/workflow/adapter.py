"""Every use of a part of Snakemake that its docs do not promise.

Each has a test in tests/workflow/test_adapter.py. Run those before raising the bound on Snakemake's
version. Snakemake is imported on use, since the `offtrace` command has no need of it.
"""

import logging
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any


def leave_config_unparsed() -> None:
    """Stop Snakemake from reading `--configfile`. Only a profile comes early enough to call this.

    It would read the file without limits or line numbers, and run any template in it.
    """
    import snakemake.settings.types

    snakemake.settings.types.load_configfile = lambda path: {}


class Invocation:
    """One call of the `snakemake` command, seen through a Snakefile's `workflow` object."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self.is_main: bool = workflow.is_main_process
        """False where the Snakefile is read again to run one job, as on a cluster."""
        self.is_module: bool = not workflow.modifier.is_main_snakefile()
        self.config: dict[str, Any] = workflow.config
        self.overrides: dict[str, Any] = dict(workflow.config_settings.config)
        """From `--config`."""
        self.given_files = [str(path) for path in workflow.config_settings.configfiles or []]
        """From `--configfile`."""

    def withhold_given_files(self) -> None:
        """Keep config files from queued jobs, which an edit to one could otherwise break."""
        self._workflow.config_settings.configfiles = []

    def file_with(self, key: str) -> str | None:
        """The config file from which Snakemake took the value of `config[key]`."""
        from snakemake.common.configfile import load_configfile

        paths = map(str, self._workflow.configfiles)
        return next((p for p in paths if load_configfile(p).get(key) == self.config[key]), None)

    # The rest is known only once the Snakefile has been read.

    @property
    def cores(self) -> int | None:
        """The cores that jobs may use, or None on a cluster."""
        workflow = self._workflow
        return None if workflow.non_local_exec else workflow.resource_settings.cores or 1

    @property
    def latency_seconds(self) -> float:
        return self._workflow.execution_settings.latency_wait if self.cores is None else 0

    @property
    def forced(self) -> list[str]:
        """The rules and files named by `--forcerun` or `--force`. "all" stands for `--forceall`."""
        settings = self._workflow.dag_settings
        targets = (settings.targets or ["all"]) if settings.forcetargets else []
        return [*map(str, (*settings.forcerun, *targets)), *["all"] * settings.forceall]

    @property
    def gathers_report(self) -> bool:
        """Whether this is `snakemake --report`."""
        return any(argument.startswith("--report") for argument in sys.argv)

    @property
    def summarizes(self) -> bool:
        """Whether this is `snakemake --summary` or `--detailed-summary`."""
        return any(one.startswith(("--sum", "--detailed", "-S", "-D")) for one in sys.argv)

    def filter_summary(self, keep: Callable[[str], bool]) -> None:
        """`keep` gets each line of the summary, which starts with an output's path."""
        usual = self._workflow.dag.summary

        async def summary(detailed: bool = False) -> AsyncIterator[str]:
            async for line in usual(detailed):
                if keep(line):
                    yield line

        self._workflow.dag.summary = summary

    def keep_going(self) -> None:
        """Like `--keep-going`. It must come before the jobs are scheduled."""
        self._workflow.execution_settings.keep_going = True

    def outputs_to_make(self) -> list[str]:
        return [str(path) for job in self._workflow.dag.needrun_jobs() for path in job.output]

    def around_jobs(self, start: Callable[[], None], finish: Callable[[], None]) -> None:
        """Like `onstart` and `onsuccess`, which modules and `--no-hooks` skip."""
        from snakemake.scheduling.job_scheduler import JobScheduler

        schedule, workflow = JobScheduler.schedule, self._workflow

        def wrapped(scheduler: Any) -> Any:
            if scheduler.workflow is not workflow or workflow.dryrun or workflow.touch:
                return schedule(scheduler)
            start()
            try:
                return schedule(scheduler)
            finally:
                finish()

        JobScheduler.schedule = wrapped

    def allow_changing_inputs(self, is_ours: Callable[[str], bool]) -> None:
        """A rule's inputs are whatever is left to do, so a change in them is no reason to rerun."""
        persistence = self._workflow.persistence
        changed = persistence._input_changed

        def unless_ours(job: Any, file: str) -> bool:
            return not is_ours(file) and changed(job, file=file)

        persistence._input_changed = unless_ours

    def filter_console(self, keep: Callable[[logging.LogRecord, bool], bool]) -> None:
        """`keep` is also told whether this is a dry run. The log file and `--verbose` show all.

        A record's `event` names its kind, and one about a job lists the job's `output`.
        """
        from snakemake.logging import ColorizingTextHandler, logger

        workflow = self._workflow
        for handler in logger.handlers:
            if isinstance(handler, ColorizingTextHandler) and not workflow.output_settings.verbose:
                handler.filters.insert(0, lambda record: keep(record, workflow.dryrun))
