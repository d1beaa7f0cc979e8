"""Returns to hold a learner against: the behaviour's, and a random policy's."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.experience.base import Source
from pipeline.experience.behaviours.fixed import Uniform
from pipeline.experiments.base import Experiment
from pipeline.history import History
from pipeline.objectives.base import Objective, Trial, score_policy
from pipeline.policies.acting import Policy
from pipeline.policies.family import Unweighted

MOST_RUNS, MOST_SAMPLES, MOST_ROWS = 10, 200, 100_000
SECONDS = 0.5
"""Caps the runs by the objective's own estimate of its cost, so results repeat."""
FROM_LOGS = ("weighted_is", "fqe", "doubly_robust")
"""These estimate the episodic return, which for the behaviour the logs show directly."""


class Reference(NamedTuple):
    name: str
    mean: float
    runs: int


def references(
    experiment: Experiment, experience: Callable[[int], np.ndarray], objective: str
) -> list[Reference]:
    source, written = experiment.new_source(), experiment.config["experience"]
    variants = (variant for grid in experiment.grids.values() for variant in grid.variants)
    if not any(variant.family(source.environment).acts for variant in variants):
        return []  # the objective then judges something other than policies
    if experiment.scorers[objective].from_training:
        return []
    environment, found = source.environment, []
    evaluated = functools.partial(_evaluated, experiment, experience, source, objective)
    acts = objective not in FROM_LOGS and source.environment.simulated
    if acts and Uniform.fits(environment):
        uniform = Uniform()
        uniform.setup(environment)
        distribution = uniform.distribution_for(environment)
        random = evaluated(
            Policy(environment, lambda seen: np.tile(uniform.pi, (len(seen), 1)), distribution)
        )
        if source.name == "behaviour" and written["policy"]["name"] == "uniform":
            return [Reference("behaviour (random)", *random)] if random[1] else []
        found.append(Reference("random policy", *random))
    whole_episodes = not source.online and written.get("mode") not in ("branches", "random_nodes")
    whole_episodes &= source.recorded or not environment.running_statistics  # no scaled rewards
    if acts and not source.recorded and (behaviour := source.behaviour_policy()):
        name = "expert" if source.name == "expert" else "behaviour"
        found.append(Reference(name, *evaluated(behaviour)))
    elif whole_episodes and objective in ("episodic", *FROM_LOGS):
        spec = experiment.objectives[objective]
        runs = range(min(experiment.runs, MOST_RUNS))
        logged = [_logged(experience(run), spec["max_steps"], spec["discount"]) for run in runs]
        if means := [np.mean(returns) for returns in logged if returns]:
            found.append(Reference("logged episodes", float(np.mean(means)), len(means)))
    return [reference for reference in found if np.isfinite(reference.mean)]


def _evaluated(
    experiment: Experiment,
    experience: Callable[[int], np.ndarray],
    source: Source,
    name: str,
    policy: Policy,
) -> tuple[float, int]:
    """A fixed policy's mean score and its number of runs, on the draws of the learners' last checkpoint."""
    family, spec = Unweighted(policy.distribution), experiment.objectives[name]
    means: list[float] = []
    for run in range(min(experiment.runs, MOST_RUNS)):
        objective = Objective.create(spec)
        objective.setup(
            Trial(source, family, experiment.seed, run, functools.partial(experience, run))
        )
        samples = min(objective.samples, MOST_SAMPLES)
        try:
            scores = score_policy(objective, policy, experiment.steps, samples)
        except (TypeError, ValueError, IndexError, AttributeError):
            if not is_users(type(objective)):
                raise
            return np.nan, 0  # it reads the weights themselves, and this policy has none
        means.append(scores.returns.mean())
        if len(means) * objective.seconds() * samples / objective.samples >= SECONDS:
            break
    return float(np.mean(means)), len(means)


def _logged(transitions: np.ndarray, max_steps: int, discount: float) -> list[float]:
    """The returns of a log's episodes.

    One that the log's end cuts short counts only if it has `max_steps` rows. A truncation in the
    very last row is taken for such an end.
    """
    rows = transitions[: max(MOST_ROWS, max_steps)]
    ended = rows if rows["terminated"][-1] else rows[:-1]
    rewards = [episode.rewards for episode in History.of(ended).episodes]
    rest = rows["reward"][sum(map(len, rewards)) :]
    rewards += [rest] * (len(rest) >= max_steps)
    kept = (episode[:max_steps] for episode in rewards)
    return [episode @ discount ** np.arange(len(episode)) for episode in kept]
