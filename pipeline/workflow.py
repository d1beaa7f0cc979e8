"""The plan's answers to the Snakefile's questions."""

import functools
import gc
import os
import shutil
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.grid.plan import SCRATCH, Plan
from pipeline.sources import PACKAGE
from pipeline.stages.job import reporting_mistakes, run_job
from pipeline.stages.progress import say
from pipeline.store.lock import lock

# A wheel carries the workflow's files inside the package; a checkout has them beside it.
FILES = Path(PACKAGE, "shipped") if Path(PACKAGE, "shipped").is_dir() else Path(PACKAGE).parent
DEFAULT_CONFIG = "config/grid.yaml"


class Runner:
    """Results are not Snakemake's outputs, or it would delete them when a job fails.

    A job's output is an empty marker, in a folder of this run's own that also holds the frozen
    plan. Where Snakemake parses the Snakefile again for one job, as on a cluster, that plan is
    all that is read.
    """

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self._held: Any = None
        self._configs = [str(path) for path in workflow.overwrite_configfiles or []]
        # Snakemake would hand the file to every queued job, which an edit could then break.
        workflow.config_settings.configfiles = []

    @functools.cached_property
    def plan(self) -> Plan:
        """Made for the first question, as Snakemake has no executor while it reads the Snakefile."""
        workflow, configs = self.workflow, self._configs
        with _exit_on_mistakes():
            if len(configs) > 1:
                raise UserError(f"give one config file, not {len(configs)}; they are never merged")
            config = configs[0].removeprefix(os.getcwd() + os.sep) if configs else DEFAULT_CONFIG
            cores = None if workflow.non_local_exec else workflow.resource_settings.cores or 1
            plan = Plan(config, cores, workflow.config_settings.config)
            plan.check_names()
        for shard in sorted(plan.damaged):
            say(f"offtrace: {shard} is damaged, and will be computed again")
        for why in filter(None, (work.why_again() for work in plan.works)):
            say(why)
        return plan

    @functools.cached_property
    def folder(self) -> Path:
        return self.plan.scratch / uuid.uuid4().hex[:8]

    def start(self) -> None:
        with _exit_on_mistakes():
            self._held = lock(self.plan.results)
            names = [job.wildcards_dict.get("job") for job in self.workflow.dag.needrun_jobs()]
            self.plan.check_disk(self.plan.schedule.jobs[name] for name in names if name)
            self.plan.begin(self.folder)

    def finish(self) -> None:
        shutil.rmtree(self.folder.parent, ignore_errors=True)
        # Snakemake's rate limiter leaves timers behind, which would delay the exit by a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()
        gc.freeze()  # spares the exit from collecting all that Snakemake has imported

    def goal(self, stage: str) -> Callable[[Any], list[str]]:
        """With no input at all, a rule would run in the place of "Nothing to be done"."""
        return lambda _: [
            os.curdir,
            *(str(self.folder / name) for name in self.plan.schedule.goals[stage]),
        ]

    def marker(self, rule: str) -> str:
        return f"{SCRATCH}/{{plan,[0-9a-f/]+}}/{{job,{rule}-[0-9]+}}"

    def job(self, wildcards: Any) -> Job:
        if self.workflow.is_main_process:
            return self.plan.schedule.jobs[wildcards.job]
        with _exit_on_mistakes():
            return _frozen(SCRATCH / wildcards.plan).jobs[wildcards.job]

    def after(self, wildcards: Any) -> list[str]:
        return [str(SCRATCH / wildcards.plan / name) for name in self.job(wildcards).after]

    def experiment(self, wildcards: Any) -> str:
        return self.job(wildcards).experiment

    def threads(self, wildcards: Any) -> int:
        return self.job(wildcards).threads

    def megabytes(self, wildcards: Any) -> int:
        return self.job(wildcards).memory // 10**6

    def minutes(self, wildcards: Any) -> int:
        return self.job(wildcards).minutes

    def command(self, wildcards: Any) -> list[str]:
        """Imports the very code that the plan digested, and leaves all threading to joblib."""
        path = os.pathsep.join(filter(None, [os.path.dirname(PACKAGE), os.getenv("PYTHONPATH")]))
        variables = [f"PYTHONPATH={path}", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]
        # glibc would hand each block's arrays back to the system, and fault them in again.
        variables += [f"MALLOC_{name}_THRESHOLD_={2**25}" for name in ("MMAP", "TRIM")]
        job = [str(SCRATCH / wildcards.plan), wildcards.job]
        return ["env", *variables, sys.executable, "-P", "-m", "pipeline.stages", *job]

    def run_here(self, wildcards: Any) -> None:
        """For a job that is shorter than Python's start."""
        with _exit_on_mistakes():
            run_job(SCRATCH / wildcards.plan, wildcards.job, 1)


_frozen = functools.cache(FrozenPlan)


@contextmanager
def _exit_on_mistakes() -> Iterator[None]:
    """Snakemake would print a traceback for any exception, SystemExit included."""
    try:
        with reporting_mistakes():
            yield
    except SystemExit:
        os._exit(1)
