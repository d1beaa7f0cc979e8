"""Which kernels an experiment's work has yet to compile. A wrong guess costs only time."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.config.experiment import Experiment
from pipeline.core.cache_folder import cache_folder
from pipeline.core.digests import digest
from pipeline.grid.work import Task, Work
from pipeline.policies.linear import Linear


def record(experiment: Experiment, task: Task, objective: str) -> Path:
    """An empty file that says that the kernel for this objective, or for learning, is compiled."""
    variant, code = experiment.grids[task.label].variants[task.variant], experiment.code
    own = [variant.identity, min(task.stop - task.start, 16), task.span]
    if objective:
        own = [code["objectives"][objective], variant.nested_specs.get("features")]
    return cache_folder("compiled") / digest(code["experience"], own)


def kernels(work: Work) -> Iterator[tuple[Task, str]]:
    """For each kernel to compile: a task that uses it, and its objective, or "" if it learns."""
    experiment, environment = work.experiment, work.experiment.source.environment
    firsts: dict[tuple[str, int, bool], Task] = {}
    for stage in ("learn", "evaluate", "race") if environment.explicit_state else ():
        for task in work.tasks[stage]:
            task = task._replace(stop=16, span=1) if stage == "race" else task
            if stage != "learn":
                firsts.setdefault((task.label, task.variant, True), task)
            if stage != "evaluate" or not experiment.keeps_all:
                firsts.setdefault((task.label, task.variant, False), task)
    seen = set()
    for (label, number, evaluates), task in firsts.items():
        family = experiment.grids[label].variants[number].family(environment)
        for objective in experiment.objectives if evaluates else [""]:
            path = record(experiment, task, objective)
            if isinstance(family, Linear) and path not in seen and not path.exists():
                seen.add(path)
                yield task, objective
