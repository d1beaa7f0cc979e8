"""Says when the behaviour never takes an action of the policy whose values are predicted."""

from collections.abc import Iterator

import numpy as np

from pipeline.experience.target import Target
from pipeline.experiments.base import Experiment
from pipeline.policies.distributions import BoxUniform

MOST_ROWS = 10_000


def warnings(experiment: Experiment, transitions: np.ndarray) -> Iterator[str]:
    source, seen = experiment.source, transitions["observation"][:MOST_ROWS]
    if (behaviour := source.behaviour(seen)) is None:
        return
    target = Target.of(experiment.config["predict"], source.environment)
    if source.environment.continuous_actions:
        bounded = isinstance(source.distribution(), BoxUniform)
        if bounded and not isinstance(target.distribution_for(source.environment), BoxUniform):
            yield (
                "the target policy may draw actions beyond their bounds, which the uniform "
                "behaviour never does. No learner can then find its true values; use a gaussian "
                "behaviour."
            )
        return
    policies, _ = target.at_states(seen, source.environment)
    for k, row, action in np.argwhere((policies > 0) & (behaviour == 0))[:1]:
        whose = f"policy of prediction {k}" if target.count > 1 else "target policy"
        yield (
            f"the {whose} may take action {action} at {seen[row].tolist()}, which the "
            "behaviour never takes there. No learner can then find its true values; give the "
            "behaviour some probability of every action that the target takes."
        )
