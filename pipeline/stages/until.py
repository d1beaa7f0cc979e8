"""`runs: {at_most, until: decided}`: more and more runs, until the leaders' comparisons are settled.

Each look is planned and computed as a study of that many runs would be, so any learner will do. The
looks always start from the first, and find their cells on disk after a kill, so the result repeats.
"""

import graphlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline.grid.jobs import Job
from pipeline.grid.looks import at_look
from pipeline.grid.schedule import Schedule
from pipeline.grid.work import Work
from pipeline.results.study import Study
from pipeline.results.wording import counted
from pipeline.stages.aggregate.publish import publish, turn
from pipeline.stages.runtime.context import Context
from pipeline.stages.runtime.progress import Activity, say
from pipeline.stats import sequential
from pipeline.store.memo import Memo


def run(context: Context, job: Job) -> None:
    whole, folder = context.experiment, context.plan.path.parent
    memo = Memo(folder / "checked.json")
    for runs in sequential.looks(whole.config):
        context.experiment = at_look(whole, runs)
        context.refresh()
        work = Work(context.survey, memo)
        jobs = Schedule([work], context.threads).jobs
        jobs = {name: one for name, one in jobs.items() if one.rule in work.tasks}
        with Activity(f"{whole.name}: adding runs, up to {runs}"):
            _perform(context.plan.branch(whole.name, runs, jobs), jobs, context.threads)
        with turn(context):
            publish(context)
            left = Study(context.layout.root).undecided()
        say(f"{whole.name}: after {runs} runs, {counted(len(left), 'comparison')} left open")
        if not left:
            break
    context.used.add(context.plan.stop(whole.name, runs))


def _perform(folder: Path, jobs: dict[str, Job], cores: int) -> None:
    """Run a frozen plan's jobs, each in a process as Snakemake would, once their inputs are done."""

    def status(name: str) -> int:
        command = [sys.executable, "-P", "-m", "pipeline.stages", folder, name]
        return subprocess.run([*map(str, command), str(jobs[name].threads)]).returncode

    order = graphlib.TopologicalSorter({name: job.after for name, job in jobs.items()})
    order.prepare()
    while ready := order.get_ready():
        widest = max(cores if jobs[name].gpus else jobs[name].threads for name in ready)
        with ThreadPoolExecutor(max(cores // widest, 1)) as pool:
            if any(list(pool.map(status, ready))):
                raise SystemExit(1)  # The job has said what went wrong.
        order.done(*ready)
