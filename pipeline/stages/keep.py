"""For `keep_policies: best`: learn and store the weights of the settings that were chosen."""

from pipeline.grid.costs import Costs
from pipeline.grid.jobs import Job
from pipeline.grid.work import Task
from pipeline.stages.context import Context
from pipeline.stages.learn import store_policies
from pipeline.stages.publish import publish, turn
from pipeline.stats.analysis import Analysis
from pipeline.store.reader import Store


def run(context: Context, job: Job) -> None:
    experiment = context.experiment
    with turn(context):
        publish(context)
        store, chosen, tasks = Store(context.layout.root), {}, []
        for label, grid in experiment.grids.items():
            chosen[label] = sorted(
                {Analysis(store[label], name).chosen for name in store.objectives}
            )
            for number, row in map(grid.locate, chosen[label]):
                seconds = Costs(experiment, grid.variants[number]).learn_seconds
                tasks += [
                    Task(run, seconds, 0, 1, label, number, row, row + 1)
                    for run in range(experiment.runs)
                ]
        context.each("keep", store_policies, sorted(tasks))
        publish(context, chosen)
