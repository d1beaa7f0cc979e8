rule learn:
    """Learn every setting's policies."""
    input:
        runner.goal("learn"),


use rule generate_runs as learn_cells with:
    output:
        touch(runner.marker("learn")),
