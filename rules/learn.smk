# Stage two: experience -> checkpoints of weights, for every setting and run.


rule learn:
    """Learn every setting's policies."""
    input:
        runner.goal("learn"),


rule learn_cells:
    """Learn some settings in some runs."""
    input:
        runner.after,
    output:
        runner.marker("learn"),
    params:
        command=runner.command,
    priority: 2
    threads: runner.threads
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
    shell:
        "{params.command:q}"


# Train agents, and score them as they go. Each asks for what its `resources` say.
use rule learn_cells as train_agents with:
    output:
        runner.marker("agents"),
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
        gpu=runner.gpus,


rule learn_policies:
    """All cells of an experiment have been learned."""
    input:
        runner.inputs("learned"),
    output:
        runner.stage("learn"),


# Copy a learner's shards into one array.
use rule learn_cells as export_policies with:
    output:
        runner.marker("export_policies"),


rule policies_array:
    """On request: one array (settings, runs)."""
    input:
        runner.inputs("policies"),
    output:
        runner.file("policies/{learner}.npy"),
