"""For `keep_policies: best`: learn and store the weights of the settings that were chosen."""

from pipeline.grid.jobs import Job
from pipeline.results.study import Study
from pipeline.stages.aggregate.publish import publish, turn
from pipeline.stages.learn import store_policies
from pipeline.stages.runtime.context import Batch, Context


def run(context: Context, job: Job) -> None:
    experiment = context.experiment
    with turn(context):
        publish(context)
        study, chosen, batches = Study(context.layout.root), {}, []
        for label, grid in experiment.grids.items():
            winners = {study.analysis(label, name).chosen for name in experiment.objectives}
            chosen[label] = sorted(winners)
            for number, row in map(grid.locate, chosen[label] * grid.stores_weights):
                variant = grid.variants[number]
                batches += [
                    Batch(label, variant, variant.values[[row]], range(run, run + 1), 1.0)
                    for run in range(experiment.runs)
                ]
        context.each("keep", store_policies, sorted(batches, key=lambda batch: batch.runs.start))
        publish(context, chosen)
