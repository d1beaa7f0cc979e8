"""An experiment with `runs: {at_most, until: decided}`, as it stands at one of its looks.

As it is read, its section has `at_most` runs. At a look it has fewer, and also the key `stopped_by`.
"""

import copy

from pipeline.core.sources import module_digest
from pipeline.experiments.base import Experiment


def is_open_ended(experiment: Experiment) -> bool:
    return "at_most" in experiment.config and "stopped_by" not in experiment.config


def at_look(experiment: Experiment, runs: int, last: bool = False) -> Experiment:
    """At the `last` look, `stopped_by` is a digest of the code that found it to be the last."""
    code = module_digest("pipeline.results.study") if last else None
    scored = {name: keys[:runs] for name, keys in experiment.inputs["objectives"].items()}
    shorter = copy.copy(experiment)
    shorter.runs, shorter.config = runs, experiment.config | {"runs": runs, "stopped_by": code}
    made = experiment.inputs["experience"][:runs]
    shorter.inputs = experiment.inputs | {"experience": made, "objectives": scored}
    return shorter
