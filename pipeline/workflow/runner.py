"""What the rules call: patterns for their outputs, and functions for their inputs and resources."""

import atexit
import contextlib
import functools
import gc
import os
import re
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pipeline.config.reading import read_config
from pipeline.core.sources import PACKAGE
from pipeline.grid.frozen import FrozenPlan
from pipeline.grid.jobs import Job
from pipeline.grid.plan import SCRATCH, Plan, results_folder, scratch_folder
from pipeline.stages.runtime import relay
from pipeline.stages.runtime.job import reporting_mistakes, run_job
from pipeline.stages.runtime.progress import Activity, say
from pipeline.store import lock
from pipeline.store.memo import Memo
from pipeline.workflow import console
from pipeline.workflow.adapter import Invocation
from pipeline.workflow.config_file import find_config
from pipeline.workflow.graph import FIGURES, STAGES, Graph, nameable

OUR_RULES = (
    r"(generate|learn|evaluate|aggregate)(_(runs|cells|experience|policies|report))?|all|race|until"
    r"|train_agents|keep_best|publish|draw_report|(draw_)?full_report|report_figure"
    r"|export_(experience|policies)|(experience|policies)_array"
)
FORCED = (
    "offtrace: forcing makes the tables and the report again, but not finished cells: the same "
    "code and seed would give the same bits. To compute them anyway, delete their folder in {}"
)


class Runner:
    """One for each reading of the Snakefile.

    Where Snakemake reads it again for one job, as on a cluster, only the frozen plan is read.
    """

    _graphs: dict[Any, Graph] = {}
    """Shared, since each `use rule` from a module reads the module's Snakefile again."""

    def __init__(self, workflow: Any) -> None:
        self.invocation = invocation = Invocation(workflow)
        self._held = contextlib.ExitStack()
        self._owner = self._started = False
        self.results, self._plans = Path("results"), "[0-9a-f]+"
        self._experiments: list[str] = []
        self._learners: list[str] = []
        if invocation.is_main:
            with _exit_on_mistakes(), Activity("offtrace: reading the config"):
                self.path, self.overrides = find_config(invocation)
                self._memo = Memo(SCRATCH / "checked.json")
                self.config = read_config(self.path, self.overrides, self._memo)
            self.results = results_folder(self.config)
            self._plans = scratch_folder(self.results).name
            self._experiments = self.config.folders * nameable(self.results)
            self._learners = [name for e in self.config.experiments.values() for name in e.grids]

    @functools.cached_property
    def graph(self) -> Graph:
        """The plan's graph, made late: Snakemake has no executor while it reads the Snakefile."""
        invocation, key = self.invocation, (self.path, self._plans)
        if key in self._graphs:
            return self._graphs[key]
        forced = any(map(self._concerns_us, invocation.forced))
        with _exit_on_mistakes(), Activity("offtrace: finding what is left to do"):
            plan = Plan(
                self.path, invocation.cores, self.overrides, forced, (self.config, self._memo)
            )
            plan.check_names()
            folder = plan.scratch / uuid.uuid4().hex[:8]
            graph = self._graphs[key] = Graph(plan, folder, invocation.gathers_report)
        for shard in sorted(plan.damaged):
            say(f"offtrace: {shard} is damaged, and will be computed again")
        for work in plan.works:
            imports = any(work.experiment.grids[t.label].imported for t in work.tasks["learn"])
            if (work.tasks["generate"] or imports) and (notes := work.experiment.notes):
                what = "curves" if imports else "logs"
                say("\n  ".join([f"{work.experiment.name}: how its {what} are read", *notes]))
        for why in filter(None, (work.why_again() for work in plan.works)):
            say(why)
        if forced:
            say(FORCED.format(plan.results))
        self._owner = True
        atexit.register(gc.freeze)  # spares the exit from collecting all that has been imported
        atexit.register(shutil.rmtree, graph.folder, ignore_errors=True)
        if any(work.tasks["agents"] for work in plan.works):
            invocation.keep_going()  # a cell that fails must not stop the other jobs' cells
        invocation.around_jobs(self.start, self.finish)
        invocation.allow_changing_inputs(graph.is_ours)
        invocation.filter_summary(lambda line: not line.startswith(f"{SCRATCH}/"))
        on_cluster = invocation.cores is None
        invocation.filter_console(functools.partial(console.keep, graph.is_ours, on_cluster))
        return graph

    def _concerns_us(self, target: str) -> bool:
        prefix = r"\w*" * self.invocation.is_module  # as in `use rule * from study as study_*`
        inside = (Path(target).is_relative_to(self.results / name) for name in self._experiments)
        return bool(re.fullmatch(f"{prefix}(?:{OUR_RULES})", target)) or any(inside)

    def start(self) -> None:
        """Lock the results and freeze the plan, if Snakemake is about to run any of its jobs."""
        if self._started or not self._owner:
            return
        self._started, graph, plan = True, self.graph, self.graph.plan
        outputs = set(self.invocation.outputs_to_make())
        names = [name for name in plan.schedule.jobs if graph.markers([name])[0] in outputs]
        if names:
            with _exit_on_mistakes(), Activity("offtrace: preparing the results folder"):
                self._held.enter_context(lock.lock(plan.results))
                plan.check_disk(plan.schedule.jobs[name] for name in names)
                plan.begin(graph.folder, self.invocation.latency_seconds)
            if self.invocation.cores:
                self._held.enter_context(lock.hold(graph.folder / lock.ALIVE))
            if plan.schedule.is_brief(names) and _runs_only_our_code(plan):
                _run_early(graph, names)
            else:
                relay.arrange(graph.folder, plan.schedule.relays(names))

    def finish(self) -> None:
        self._held.close()
        # Snakemake's rate limiter leaves timers behind, which would delay the exit by a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()

    # Outputs

    def marker(self, rule: str) -> str:
        plan = f"{{plan,{self._plans}/[0-9a-f]+}}"
        return f"{SCRATCH}/{plan}/{{job,{rule}-[0-9]+}}.{{experiment,[^/]+}}"

    def stage(self, stage: str) -> str:
        return f"{STAGES}/{self._plans}/{self._experiment}/{stage}"

    def file(self, name: str) -> str:
        """A file in an experiment's folder. Its name may hold `{learner}` or `{figure}`."""
        name = name.replace("{figure}", f"{{figure,{FIGURES}}}")
        name = name.replace("{learner}", _wildcard("learner", self._learners))
        return str((self.results if self._experiments else Path()) / self._experiment / name)

    @property
    def _experiment(self) -> str:
        return _wildcard("experiment", self._experiments)

    # Inputs

    def goal(self, stage: str) -> Callable[[Any], list[Any]]:
        def listed(_: Any) -> list[Any]:
            exports = self.graph.exports() if self.invocation.summarizes else []
            return [*self.graph.goal(stage), *exports]

        return listed if self.invocation.is_main else lambda _: []

    def inputs(self, what: str) -> Callable[[Any], list[Any]]:
        """An input function, which lists what the method `what` of `Graph` gives."""

        def listed(wildcards: Any) -> list[Any]:
            with _exit_on_mistakes():
                return list(getattr(self.graph, what)(**wildcards))

        return listed

    def after(self, wildcards: Any) -> list[str]:
        jobs, folder = self._jobs(wildcards), SCRATCH / wildcards.plan
        return [str(jobs[name].marker(folder, name)) for name in jobs[wildcards.job].after]

    # Jobs

    def _jobs(self, wildcards: Any) -> dict[str, Job]:
        if self.invocation.is_main:
            return self.graph.schedule.jobs
        with _exit_on_mistakes():
            return _frozen(SCRATCH / wildcards.plan).jobs

    def threads(self, wildcards: Any) -> int:
        return self._jobs(wildcards)[wildcards.job].threads

    def megabytes(self, wildcards: Any, attempt: int) -> int:
        """The memory to ask for. Each retry doubles it, and the time too."""
        return 2 ** (attempt - 1) * self._jobs(wildcards)[wildcards.job].memory // 10**6

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return 2 ** (attempt - 1) * self._jobs(wildcards)[wildcards.job].minutes

    def gpus(self, wildcards: Any) -> int | None:
        return self._jobs(wildcards)[wildcards.job].gpus or None

    def command(self, wildcards: Any, threads: int) -> list[str]:
        """A job's command. It imports the code that the plan digested, and leaves threads to joblib.

        Snakemake records no parameter that depends on `threads`, which spares it importing pandas.
        """
        path = os.pathsep.join(filter(None, [os.path.dirname(PACKAGE), os.getenv("PYTHONPATH")]))
        variables = [f"PYTHONPATH={path}", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]
        # glibc would hand each block's arrays back to the system, and fault them in again.
        variables += [f"MALLOC_{name}_THRESHOLD_={2**25}" for name in ("MMAP", "TRIM")]
        job = [str(SCRATCH / wildcards.plan), wildcards.job, str(threads)]
        return ["env", *variables, sys.executable, "-P", "-m", "pipeline.stages", *job]

    def run_here(self, wildcards: Any) -> None:
        """Run a job in this process, where it is shorter than Python's start would be."""
        if relay.collect(SCRATCH / wildcards.plan, wildcards.job):
            return
        try:
            with reporting_mistakes():
                run_job(SCRATCH / wildcards.plan, wildcards.job, 1)
        except SystemExit:
            raise console.Reported from None


def _runs_only_our_code(plan: Plan) -> bool:
    """Other code gets a process of its own, since it may crash or change global state."""
    environments = (work.experiment.config["environment"] or {} for work in plan.works)
    return not plan.config.plugins and all(own.get("name") != "gymnasium" for own in environments)


def _run_early(graph: Graph, names: list[str]) -> None:
    """Do brief jobs in this process. From a failure on, Snakemake runs them, and so reports it."""
    from threadpoolctl import threadpool_limits

    with contextlib.suppress(Exception), contextlib.ExitStack() as undo, threadpool_limits(1):
        # As in a job's own process, Ctrl-C ends it at once, and imports are not collected.
        undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        undo.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        for name in names:
            run_job(graph.folder, name, graph.schedule.jobs[name].threads, early=True)


def _wildcard(name: str, values: Iterable[str]) -> str:
    """Matches these values alone, so that other files are left to the user's own rules."""
    options = "|".join(re.escape(value) for value in sorted(set(values)) if nameable(value))
    return f"{{{name},(?:{options or '(?!)'})}}"


_frozen = functools.cache(FrozenPlan)


@contextlib.contextmanager
def _exit_on_mistakes() -> Iterator[None]:
    """Snakemake would print a traceback for any exception, SystemExit included."""
    try:
        with reporting_mistakes():
            yield
    except SystemExit:
        os._exit(1)
