# Stage three: checkpoints -> their returns under each objective.


rule evaluate:
    """Score every checkpoint."""
    input:
        runner.goal("evaluate"),


rule evaluate_cells:
    """Score some settings in some runs."""
    input:
        runner.after,
    output:
        runner.marker("evaluate"),
    params:
        command=runner.command,
    priority: 1
    threads: runner.threads
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
    shell:
        "{params.command:q}"


# For `search: race`: learn and evaluate in rounds, with fewer settings in each.
use rule evaluate_cells as race with:
    output:
        runner.marker("race"),


# For `runs: {until: decided}`: generate, learn and evaluate more runs until the verdicts are in.
use rule evaluate_cells as until with:
    output:
        runner.marker("until"),
    resources:
        mem_mb=runner.megabytes,
        runtime=runner.minutes,
        gpu=runner.gpus,


# For `keep_policies: best`: store the weights of the chosen settings.
use rule evaluate_cells as keep_best with:
    output:
        runner.marker("keep"),


rule publish:
    """Gather what is finished into the tables and the manifest. A run that stops early does so too."""
    localrule: True
    input:
        runner.after,
    output:
        runner.marker("publish"),
    run:
        runner.run_here(wildcards)


rule evaluate_policies:
    """A row for each setting, with all its returns."""
    input:
        runner.inputs("performance"),
    output:
        runner.file("performance/{learner}.npy"),
