# Stage four: returns -> chosen settings, intervals and figures.


rule aggregate:
    """Choose settings, and draw the report."""
    input:
        runner.goal("aggregate"),


rule full_report:
    """The report with its costly figures too: metrics, policies, films and every PDF."""
    input:
        runner.goal("full_report"),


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
        "{params.command:q}"


# Add the costly figures to an experiment's report.
use rule draw_report as draw_full_report with:
    output:
        runner.marker("full_report"),


rule report_figure:
    """On request: one figure or film."""
    input:
        runner.inputs("figure"),
    output:
        runner.file("report/{figure}"),


rule aggregate_report:
    """The summary and the page; the figures lie beside them."""
    input:
        runner.inputs("report"),
    output:
        runner.file("report/summary.csv"),
        runner.file("report/index.html"),
