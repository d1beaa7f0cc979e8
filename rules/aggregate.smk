# Stage four: returns -> chosen settings, intervals and figures.


rule aggregate:
    """Choose settings, and draw the report."""
    input:
        runner.goal("aggregate"),


rule draw_report:
    """Write an experiment's report, and the index over all experiments."""
    input:
        runner.after,
    output:
        runner.marker("aggregate"),
    params:
        command=runner.command,
    threads: runner.threads
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
    shell:
        "{params.command:q} {threads}"


rule aggregate_report:
    """The summary and the page; the figures lie beside them."""
    input:
        runner.inputs("report"),
    output:
        runner.file("report/summary.csv"),
        runner.file("report/index.html"),
