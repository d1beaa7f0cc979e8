rule aggregate:
    """Choose settings, and draw the report."""
    input:
        runner.goal("aggregate"),


use rule generate_runs as draw_report with:
    output:
        touch(runner.marker("aggregate")),
