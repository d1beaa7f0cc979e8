"""Packs tasks into the jobs that Snakemake schedules."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.grid import costs
from pipeline.grid.costs import BUFFER_BYTES
from pipeline.grid.jobs import JOB_BYTES, Job
from pipeline.grid.varied import VariedWork
from pipeline.grid.work import Task, Work

STAGES = ("generate", "learn", "evaluate", "aggregate")
MOST_JOBS = 450
"""The limit on jobs, over the three stages of all experiments."""
LONGEST_SECONDS = 120
"""The most work in one job, as long as the limit on the number of jobs allows."""
SHORTEST_SECONDS = 0.6
"""The least work worth a job of its own, which is about what its imports take."""
RELAY_SECONDS = 2.0
"""The most work in a job that shares its process with others."""
UNPRICED = ("publish", "aggregate")
"""The jobs whose `seconds` are only a time limit. Imports are much of what they take."""
MOST_DRAWING = 12
"""Processes that draw one report."""
BASE_BYTES = 350 * 2**20
"""Python, Numba and the compiler."""
SNAKEMAKE_BYTES = 300 * 2**20
"""On a cluster, two processes of Snakemake's run inside each job."""
OBJECTIVE_BYTES = 200 * 2**20
"""For each thread that evaluates: tables of probabilities, draws, or an estimator's transitions."""


class Schedule:
    """Every job that a target could need. Snakemake runs those that its targets do need."""

    def __init__(
        self,
        works: list[Work],
        cores: int | None,
        varied: Sequence[VariedWork] = (),
        forced: bool = False,
    ) -> None:
        self.cores, self.on_cluster, self.forced = cores or 1, cores is None, forced
        self.jobs: dict[str, Job] = {}
        self.goals: dict[str, list[str]] = {stage: [] for stage in STAGES}
        """The jobs that end each stage, and under "full_report" those that draw every figure."""
        self.full_reports: dict[str, list[str]] = {}
        """For each experiment, the job that draws every figure; none if all are there."""
        self.stages: dict[tuple[str, str], list[str]] = {}
        """The jobs that "generate" and that "learn" for each experiment."""
        self.makers: dict[Path, list[str]] = {}
        """For each file that can be asked for, the jobs that make it; none if it is up to date."""
        self.most = max(MOST_JOBS // (3 * len(works)), 1)
        self.reports = sum(not work.reported for work in works) or len(works)
        self.seconds = {
            stage: sum(task.seconds for work in works for task in work.tasks[stage])
            for stage in works[0].tasks
        }
        """Each stage's work over all experiments, which share the cores in proportion."""
        # What lists and sums up conditions or a suite is replaced before any of them is.
        listing = {one.name: self._add_listing(one) for one in varied}
        waits: dict[Work, list[str]] = {work: [] for work in works}
        for one in varied:
            for work in one.works:
                waits[work] += listing[one.name]
        last = {work: self._add_experiment(work, waits[work]) for work in works}
        for one in varied:
            after = listing[one.name] + [name for work in one.works for name in last[work]]
            report = [] if one.reported else [self._add(Job("aggregate", one.name, after))]
            self.goals["aggregate"] += report
            self.makers |= dict.fromkeys([one.layout.summary, one.layout.page], report)
            self.full_reports[one.name] = report
        fuller = [name for names in self.full_reports.values() for name in names]
        self.goals["full_report"] = self.goals["aggregate"] + fuller

    def _add_listing(self, varied: VariedWork) -> list[str]:
        names = [] if varied.published else [self._add(Job("publish", varied.name, []))]
        for goal in self.goals.values():
            goal += names
        return names

    def _add(self, job: Job) -> str:
        name = f"{job.rule}-{len(self.jobs)}"
        if self.on_cluster:
            scores = job.rule in ("evaluate", "race")
            job.memory += SNAKEMAKE_BYTES + scores * job.threads * OBJECTIVE_BYTES
        self.jobs[name] = job
        return name

    def needed(self, names: list[str]) -> list[Job]:
        """These jobs and all that they wait for, in an order in which they can run."""
        wanted = set(names)
        for name in reversed(self.jobs):
            wanted.update(self.jobs[name].after if name in wanted else ())
        return [job for name, job in self.jobs.items() if name in wanted]

    def is_brief(self, names: Sequence[str]) -> bool:
        """Whether these jobs would end no later in one process that has done its imports."""
        jobs = [self.jobs[name] for name in names]
        seconds = sum(job.seconds for job in jobs if job.rule not in UNPRICED)
        few = len({job.experiment for job in jobs}) <= (2 if self.cores <= 2 else 1)
        return not self.on_cluster and few and seconds < RELAY_SECONDS

    def relays(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Among these jobs that are about to run: those that do later ones too, with the later ones.

        An experiment's jobs share a process if they are short and could only run one by one.
        """
        relays: dict[str, list[str]] = {}
        by_experiment: dict[str, list[str]] = {}
        for name in () if self.on_cluster else names:
            by_experiment.setdefault(self.jobs[name].experiment, []).append(name)
        for own in by_experiment.values():
            first = self.jobs[own[0]]
            in_turn = all(a in self.jobs[b].after for a, b in itertools.pairwise(own))
            if in_turn and first.rule != "publish" and first.seconds < RELAY_SECONDS:
                relays[own[0]] = []
                for name in own[1:]:
                    job = self.jobs[name]
                    short = job.rule in UNPRICED or job.seconds < RELAY_SECONDS
                    if not (short and set(job.after) <= {*own, *first.after}):
                        break
                    relays[own[0]].append(name)
        return relays

    def _add_experiment(self, work: Work, listing: list[str]) -> list[str]:
        """Returns the jobs that end it."""
        experiment, name = work.experiment, work.experiment.name
        if work.open_ended:
            generated = learned = done = [self._add_until(work, listing)]
            self.stages[name, "generate"] = self.stages[name, "learn"] = done
        else:
            generated, learned, done = self._add_stages(work)
        if not experiment.keeps_all and (done or not work.kept):
            profiles = [price.profile for prices in work.prices.values() for price in prices]
            seconds = experiment.runs * sum(p.seconds * p.settings for p in profiles)
            memory = JOB_BYTES + max(profile.memory for profile in profiles)
            done = [self._add(Job("keep", name, done, memory=memory, seconds=seconds))]
        # What to learn in a race, and which weights to keep, is known only by evaluating.
        if not experiment.keeps_all or experiment.config["search"] == "race":
            learned = done
        ends = {
            stage: [self._add(Job("publish", name, last + listing))]
            if last or not work.published
            else []
            for stage, last in dict(generate=generated, learn=learned, evaluate=done).items()
        }
        report = self._add_reports(work, ends["evaluate"])
        for stage, last in (ends | {"aggregate": ends["evaluate"] + report}).items():
            self.goals[stage] += last
        self.makers |= dict.fromkeys([work.layout.summary, work.layout.page], report)
        for path, (kind, label) in work.survey.derived.items():
            if path in work.fresh:
                self.makers[path] = []
            elif kind == "performance":
                self.makers[path] = ends["evaluate"]
            else:
                self.makers[path] = [self._add_export(work, label, ends)]
        return ends["evaluate"] + report

    def _add_stages(self, work: Work) -> tuple[list[str], list[str], list[str]]:
        """Returns the jobs up to the end of generating, of learning, and of evaluating."""
        generated = self._add_stage(work, "generate", [])
        learned = generated + self._add_stage(work, "learn", generated)
        evaluated = self._add_stage(work, "evaluate", learned)
        learned += self._add_agents(work, generated)
        done = learned + evaluated + (races := self._add_stage(work, "race", generated))
        self.stages[work.experiment.name, "generate"] = generated
        self.stages[work.experiment.name, "learn"] = learned[len(generated) :] + races
        return generated, learned, done

    def _add_until(self, work: Work, after: list[str]) -> str:
        """One job takes all cores for all looks, since nobody knows yet how many there will be."""
        tasks = [task for own in work.tasks.values() for task in own]
        seconds = sum(task.seconds for task in tasks) + LONGEST_SECONDS
        profiles = [price.profile for prices in work.prices.values() for price in prices]
        memory = BASE_BYTES + self.cores * (JOB_BYTES + max(one.memory for one in profiles))
        job = Job("until", work.experiment.name, after, tasks, self.cores, memory, seconds)
        job.gpus = max(profile.resources.get("gpu", 0) for profile in profiles)
        return self._add(job)

    def _add_reports(self, work: Work, after: list[str]) -> list[str]:
        """Add the jobs for the usual report and for the full one. Returns the former."""
        name, threads = work.experiment.name, min(-(-self.cores // self.reports), MOST_DRAWING)
        usual = Job("aggregate", name, after, [], threads, 2**31, afresh=self.forced)
        report = [] if work.reported else [self._add(usual)]
        full = Job("full_report", name, after + report, [], threads, 2**31)
        done = work.reported and work.manifest["report"].get("full")
        self.full_reports[name] = [] if done else [self._add(full)]
        return report

    def _add_agents(self, work: Work, generated: list[str]) -> list[str]:
        """On one machine a job shares out its cells among workers, as their length is unknown.

        Where Snakemake has to share out nodes, memory or GPUs, each job has a single worker.
        """
        experiment, names = work.experiment, []
        groups: dict[Any, list[Task]] = {}
        for task in work.tasks["agents"]:
            wants = work.prices[task.label][0].profile.resources
            key = experiment.races(task.label) and task.label, *sorted(wants.items())
            groups.setdefault(key, []).append(task)
        for (raced, *asked), tasks in groups.items():
            wants, profile = dict(asked), work.prices[tasks[0].label][0].profile
            threads, cells = wants.get("threads", 1), sum(task.cells for task in tasks)
            workers, count = min(max(self.cores // threads, 1), max(cells, 1)), 1
            if self.on_cluster:
                count = min(math.ceil(sum(t.seconds for t in tasks) / LONGEST_SECONDS), MOST_JOBS)
            elif wants.get("gpu") or (wants.get("mem_mb") and not raced):
                workers, count = 1, workers
            for own in filter(None, (tasks[first::count] for first in range(count))):
                memory, seconds = BASE_BYTES + workers * profile.memory, sum(t.seconds for t in own)
                job = Job("agents", experiment.name, generated, own, workers * threads, memory)
                job.seconds, job.gpus = seconds, wants.get("gpu", 0)
                names.append(self._add(job))
        return names

    def _add_export(self, work: Work, label: str, ends: dict[str, list[str]]) -> str:
        """The job for a learner's array of policies or, with no label, for the experience."""
        experiment, prices = work.experiment, work.prices.get(label, [])
        size, seconds, memory = costs.experience_bytes(experiment), 0.0, JOB_BYTES
        if prices:
            count = experiment.grids[label].count
            size = count * (max(price.weights_bytes for price in prices) + 256)
            seconds = count * max(p.profile.seconds for p in prices) * (not experiment.keeps_all)
            memory += max(price.profile.memory for price in prices)
        seconds = experiment.runs * (seconds + size / 1e8)
        task = Task(0, seconds, experiment.runs * size, 0, label, span=experiment.runs)
        rule, stage = ("export_policies", "learn") if prices else ("export_experience", "generate")
        return self._add(Job(rule, experiment.name, ends[stage], [task], 1, memory, seconds))

    def _add_stage(self, work: Work, stage: str, earlier: list[str]) -> list[str]:
        """Jobs of equal cost. Their number and their length both grow as the root of the work."""
        tasks, source = work.tasks[stage], work.experiment.source
        if not tasks:
            return []
        seconds = np.array([task.seconds for task in tasks])
        thread_bytes = 2 * BUFFER_BYTES
        if stage != "generate":
            prices = (price for label in {t.label for t in tasks} for price in work.prices[label])
            thread_bytes += max(price.profile.memory for price in prices)
        most_threads = max((JOB_BYTES - BASE_BYTES) // thread_bytes, 1)
        in_python = not source.environment.explicit_state and (stage != "learn" or source.online)
        own_workers = stage == "generate" and source.uses_workers
        if in_python and not own_workers:
            most_threads = 1  # its steps hold the GIL, so it takes processes to use more cores
        count = 2 ** max(int(math.log2(seconds.sum()) / 2), 0)
        cores = max(round(self.cores * seconds.sum() / self.seconds[stage]), 1)
        if not self.on_cluster:
            # Threads take turns for the Python between kernels, so spare cores get processes.
            count = max(count, min(cores, int(seconds.sum() / SHORTEST_SECONDS)))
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
            if share % 2:  # two jobs then compile different kernels, and neither waits on the other
                own = sorted(own, key=lambda task: -task.run)[::-1]
            needed = {run for task in own for run in task.runs}
            after = [name for name in earlier if not runs[name].isdisjoint(needed)]
            total = sum(task.seconds for task in own)
            # Races differ in length, so each gets its own part of the cores.
            part = round(cores * total / seconds.sum()) if stage == "race" else -(-cores // count)
            threads = min(max(part, 1), most_threads)
            if stage != "race" and not own_workers:
                threads = min(threads, len(own))
            memory = BASE_BYTES + threads * thread_bytes
            job = Job(stage, work.experiment.name, after, own, threads, memory, total)
            names.append(self._add(job))
        return names
