rule evaluate:
    """Score every checkpoint."""
    input:
        runner.goal("evaluate"),


use rule generate_runs as evaluate_cells with:
    output:
        touch(runner.marker("evaluate")),


use rule generate_runs as race with:
    output:
        touch(runner.marker("race")),


use rule generate_runs as keep_best with:
    output:
        touch(runner.marker("keep")),
