rule generate:
    """Write each run's experience."""
    input:
        runner.goal("generate"),


rule generate_runs:
    input:
        runner.after,
    output:
        touch(runner.marker("generate")),
    params:
        command=runner.command,
    threads: runner.threads
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
    shell:
        "{params.command:q} {threads}"


rule publish:
    """Bring the manifest and tables up to date, when a run stops short of aggregating."""
    localrule: True
    input:
        runner.after,
    output:
        touch(runner.marker("publish")),
    run:
        runner.run_here(wildcards)
