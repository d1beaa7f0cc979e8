"""Packs tasks into the jobs that Snakemake schedules."""

import math
from dataclasses import dataclass, field

import numpy as np

from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.work import Task, Work

STAGES = ("generate", "learn", "evaluate", "aggregate")
MOST_JOBS = 450
"""Over the three stages of all experiments."""
LONGEST_SECONDS = 120
"""Of a job, while there are fewer than the most."""
BASE_BYTES = 350 * 2**20
"""Python, Numba and the compiler."""
JOB_BYTES = 10**9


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

    def __init__(self, works: list[Work], cores: int | None) -> None:
        self.cores, self.on_cluster = cores or 1, cores is None
        self.jobs: dict[str, Job] = {}
        self.goals: dict[str, list[str]] = {stage: [] for stage in STAGES}
        self.most = max(MOST_JOBS // (3 * len(works)), 1)
        for work in works:
            self._add_experiment(work)

    def _add(self, job: Job) -> str:
        name = f"{job.rule}-{len(self.jobs)}"
        self.jobs[name] = job
        return name

    def _add_experiment(self, work: Work) -> None:
        experiment, name = work.experiment, work.experiment.name
        generated = self._add_stage(work, "generate", [])
        learned = generated + self._add_stage(work, "learn", generated)
        done = learned + self._add_stage(work, "evaluate", learned)
        done += self._add_stage(work, "race", generated)
        if not experiment.keeps_all and (done or not work.kept):
            profiles = [price.profile for prices in work.prices.values() for price in prices]
            seconds = experiment.runs * sum(p.seconds * p.settings for p in profiles)
            done = [self._add(Job("keep", name, done, seconds=seconds))]
        # What to learn in a race, and which weights to keep, is known only by evaluating.
        if not experiment.keeps_all or experiment.config["search"] == "race":
            learned = done
        for stage, last in dict(generate=generated, learn=learned, evaluate=done).items():
            if last or not work.published:
                self.goals[stage].append(self._add(Job("publish", name, last)))
        if done or not work.reported:
            self.goals["aggregate"].append(self._add(Job("aggregate", name, done, memory=2**31)))

    def _add_stage(self, work: Work, stage: str, earlier: list[str]) -> list[str]:
        """Jobs of equal cost. Their number and their length both grow as the root of the work."""
        tasks, source = work.tasks[stage], work.experiment.source
        if not tasks:
            return []
        seconds = np.array([task.seconds for task in tasks])
        thread_bytes = 2 * BUFFER_BYTES
        if stage != "generate":
            thread_bytes += max(p.profile.memory for prices in work.prices.values() for p in prices)
        most_threads = max((JOB_BYTES - BASE_BYTES) // thread_bytes, 1)
        in_python = not source.environment.explicit_state and (stage != "learn" or source.online)
        own_workers = stage == "generate" and source.uses_workers
        if in_python and not own_workers:
            most_threads = 1  # its steps hold the GIL, so it takes processes to use more cores
        count = 2 ** max(int(math.log2(seconds.sum()) / 2), 0)
        if not self.on_cluster:
            count = min(count, self.cores)  # a further job would only add its imports
        count = max(count, math.ceil(seconds.sum() / LONGEST_SECONDS))
        if count > 1 or in_python:
            count = max(count, -(-self.cores // most_threads))
        if own_workers:
            count = max(count, self.cores)
        count = min(count, self.most, len(tasks))
        shares = ((seconds.cumsum() - seconds / 2) * count / seconds.sum()).astype(int)
        shares = np.arange(count) if count == len(tasks) else shares

        names = []
        runs = {
            name: {run for task in self.jobs[name].tasks for run in task.runs} for name in earlier
        }
        for share in np.unique(shares):
            own = [tasks[index] for index in np.flatnonzero(shares == share)]
            needed = {run for task in own for run in task.runs}
            after = [name for name in earlier if not runs[name].isdisjoint(needed)]
            # Races differ too much in length to share the cores evenly as processes.
            threads = min(self.cores if stage == "race" else -(-self.cores // count), most_threads)
            if stage != "race" and not own_workers:
                threads = min(threads, len(own))
            memory, total = BASE_BYTES + threads * thread_bytes, sum(task.seconds for task in own)
            job = Job(stage, work.experiment.name, after, own, threads, memory, total)
            names.append(self._add(job))
        return names
