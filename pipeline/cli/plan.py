"""offtrace plan: the work, time and disk space that a config still needs."""

import math
import shutil
from argparse import Namespace
from collections.abc import Iterator

from pipeline.cli.pilot import cpu_seconds
from pipeline.experiments.base import Experiment
from pipeline.grid.plan import Plan
from pipeline.grid.work import Work
from pipeline.results.wording import counted, listed
from pipeline.stages.runtime.progress import duration
from pipeline.stats import comparisons, sequential
from pipeline.workflow import DEFAULT_CONFIG

SNAKEMAKE_SECONDS, JOB_SECONDS, REPORT_SECONDS, FIGURE_SECONDS = 1.5, 0.7, 2.0, 0.15


def main(options: Namespace) -> None:
    plan = Plan(options.config or DEFAULT_CONFIG)
    plan.check_names()
    for shard in sorted(plan.damaged):
        print(f"{shard} is damaged, and will be computed again")
    for work in plan.works:
        _show(work)
    jobs = plan.schedule.needed(plan.schedule.goals["aggregate"])
    jobs = [job for job in jobs if job.rule != "publish"]
    if not jobs:
        print("Nothing is left to do.")
        return
    seconds = SNAKEMAKE_SECONDS + sum(map(cpu_seconds, plan.works))
    for job in jobs:
        if experiment := plan.config.experiments.get(job.experiment):
            seconds += _report_seconds(experiment) if job.rule == "aggregate" else JOB_SECONDS
        else:  # the report over an experiment's conditions
            seconds += REPORT_SECONDS
    folder = next(
        path for path in [plan.results, *plan.results.absolute().parents] if path.exists()
    )
    needed = sum(task.bytes for job in jobs for task in job.tasks)
    print(f"Estimated CPU time: {duration(seconds)}, from timing a sample of the work")
    if cells := sum(task.cells for work in plan.works for task in work.tasks["agents"]):
        print(
            f"                    and that of {counted(cells, 'cell')} of agents, which are not timed"
        )
    print(
        f"Estimated disk:     {size(needed)} more, with {size(shutil.disk_usage(folder).free)} free"
    )


def _report_seconds(experiment: Experiment) -> float:
    """For each objective, a few figures and about two for each swept parameter."""
    swept = {name for grid in experiment.grids.values() for name in grid.design.swept}
    figures = len(experiment.objectives) * (3 + 2 * len(swept))
    return REPORT_SECONDS + FIGURE_SECONDS * figures


def _show(work: Work) -> None:
    experiment, tasks = work.experiment, work.tasks
    settings = sum(grid.count for grid in experiment.grids.values())
    print(
        f"{experiment.name}: {settings:,} settings x {experiment.runs} runs of {experiment.steps:,} "
        f"steps; {len(tasks['generate'])} runs left to generate"
    )
    for line in (*about_runs(work), *experiment.notes):
        print(f"  {line}")
    if why := work.why_again():
        print(why)
    width = max(len("learner"), *map(len, experiment.grids))
    print(f"  {'learner':<{width}}  settings  cells left to learn  cells left to evaluate")
    for label, grid in experiment.grids.items():
        left = {stage: sum(t.cells for t in tasks[stage] if t.label == label) for stage in tasks}
        both = left["race"] + left["agents"] + left["learn"] * (not grid.stores_weights)
        evaluate = left["evaluate"] + both
        learn = both + left["learn"] * grid.stores_weights if experiment.keeps(label) else evaluate
        note = " (about, in a race)" * bool(both and experiment.races(label))
        print(f"  {label:<{width}}  {grid.count:>8,}  {learn:>19,}  {evaluate:>22,}{note}")
    print(flush=True)


def about_runs(work: Work) -> Iterator[str]:
    """When a study may stop, and whether it has too few runs to decide any comparison."""
    experiment, config = work.experiment, work.experiment.config
    if work.open_ended:
        looks = listed(list(map(str, sequential.looks(config))), "or")
        yield f"It stops once it is decided, after {looks} runs. The estimates are for the most."
    pairs = len(experiment.objectives) * math.comb(len(experiment.grids), 2)
    needed = comparisons.fewest_runs(pairs, sequential.confidence(config))
    estimated = any("withheld" in one.diagnostics for one in experiment.scorers.values())
    swept = any(grid.count > 1 for grid in experiment.grids.values())
    if swept and (
        estimated or config["search"] == "race"
    ):  # These compare the reporting runs alone.
        held = config["selection_runs"] or experiment.runs // 2
        needed += held if held != experiment.runs // 2 else needed - 1
    if pairs and experiment.runs < needed:
        yield (
            f"Too few runs to decide anything: its {counted(pairs, 'comparison')} of learners "
            f"need{'s' * (pairs == 1)} at least {needed} runs, and often 10 or more. "
            "`runs: {at_most: 200, until: decided}` adds as many as it takes."
        )


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
