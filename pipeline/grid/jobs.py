"""Packs tasks into the jobs that Snakemake schedules."""

import math
from dataclasses import dataclass, field

import numpy as np

from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.work import Task, Work

STAGES = ("generate", "learn", "evaluate", "aggregate")
MOST_JOBS = 400
"""Of one study's learning and evaluation together."""
BASE_BYTES = 350 * 2**20
"""Python, Numba and the compiler."""
JOB_BYTES = 2**30


@dataclass
class Job:
    rule: str
    experiment: str
    after: list[str]
    """The names of the jobs that it waits for."""
    tasks: list[Task] = field(default_factory=list)
    threads: int = 1
    memory: int = JOB_BYTES
    seconds: float = 60

    @property
    def minutes(self) -> int:
        """A time limit with room for compiling, and for a node ten times slower."""
        return math.ceil(10 + 10 * self.seconds / 60)


class Schedule:
    """`jobs` by name, and for each stage the `goals`: the jobs that end it."""

    def __init__(self, works: list[Work], cores: int) -> None:
        self.cores = cores
        self.jobs: dict[str, Job] = {}
        self.goals: dict[str, list[str]] = {stage: [] for stage in STAGES}
        self.most = max(MOST_JOBS // (2 * len(works)), 1)
        for work in works:
            self._add_experiment(work)

    def _add(self, job: Job) -> str:
        name = f"{job.rule}-{len(self.jobs)}"
        self.jobs[name] = job
        return name

    def _add_experiment(self, work: Work) -> None:
        name, done, ends = work.experiment.name, [], {}
        for stage, tasks in work.tasks.items():
            done += self._add_stage(work, stage, tasks, done)
            ends[stage] = list(done)
        if not work.keeps_all:
            # Which weights to keep is known only after evaluation.
            if done or not work.kept:
                done = [self._add(Job("keep", name, done, seconds=work.keep_seconds))]
            ends["learn"] = ends["evaluate"] = done
        for stage, last in ends.items():
            if last or not work.published:
                self.goals[stage].append(self._add(Job("publish", name, last)))
        if done or not work.reported:
            self.goals["aggregate"].append(self._add(Job("aggregate", name, done, memory=2**31)))

    def _add_stage(
        self, work: Work, stage: str, tasks: list[Task], earlier: list[str]
    ) -> list[str]:
        """Jobs of equal cost. Their number and their length both grow as the root of the work."""
        if not tasks:
            return []
        seconds = np.array([task.seconds for task in tasks])
        thread_bytes = work.memory + BUFFER_BYTES // 2 + (stage == "evaluate") * BUFFER_BYTES // 2
        most_threads = max((JOB_BYTES - BASE_BYTES) // thread_bytes, 1)
        count = 2 ** max(int(math.log2(seconds.sum()) / 2), 0)
        if count > 1:
            count = max(count, -(-self.cores // most_threads))
        count = min(count, self.most, len(tasks))
        shares = ((seconds.cumsum() - seconds / 2) * count / seconds.sum()).astype(int)

        names, runs = [], {name: {task.run for task in self.jobs[name].tasks} for name in earlier}
        for share in np.unique(shares):
            own = [tasks[index] for index in np.flatnonzero(shares == share)]
            needed = {task.run for task in own}
            after = [name for name in earlier if not runs[name].isdisjoint(needed)]
            threads = min(-(-self.cores // count), most_threads, len(own))
            memory = BASE_BYTES + threads * thread_bytes
            total = sum(task.seconds for task in own)
            names.append(
                self._add(Job(stage, work.experiment.name, after, own, threads, memory, total))
            )
        return names
