# Stage one: environment and behaviour -> a shard of transitions for each run.
#
# In every stage, jobs write the results and leave Snakemake only a marker. The rules without an action
# wait for those jobs and name what they made; pipeline/workflow/graph.py says why.


rule generate:
    """Write each run's experience."""
    input:
        runner.goal("generate"),


rule generate_runs:
    """Act in the environment, or read a log, for some runs."""
    input:
        runner.after,
    output:
        runner.marker("generate"),
    params:
        command=runner.command,
    priority: 3  # earlier stages first, so that reports run side by side
    threads: runner.threads
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
    shell:
        "{params.command:q}"


rule generate_experience:
    """All runs of an experiment have their experience."""
    input:
        runner.inputs("generated"),
    output:
        runner.stage("generate"),


# Copy the runs' shards into one array.
use rule generate_runs as export_experience with:
    output:
        runner.marker("export_experience"),


rule experience_array:
    """On request: one array (runs, steps)."""
    input:
        runner.inputs("experience"),
    output:
        runner.file("experience.npy"),
