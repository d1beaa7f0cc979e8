"""Online runs that are given a number of episodes, and no number of steps."""

import warnings
from collections.abc import Callable

import numpy as np

from pipeline.config.experiment import Experiment
from pipeline.core import limits
from pipeline.results.in_memory import Runs

STEPS, STEPS_PER_EPISODE = 10**7, 10**4
"""A run is stopped once it is past both, since its episodes may never end."""


def learn(runs: Runs, every: int | None, train: Callable[[Runs, bool], None]) -> None:
    """Fill `runs`, whose `steps` become those of the longest. `train(runs, final)` learns them.

    Without `every`, the checkpoints are the start and the end. With it, they cannot be laid out
    until the length is known, so the runs are learned twice.
    """
    episodes = runs.experiment.config["episodes"]
    most = min(max(STEPS, STEPS_PER_EPISODE * episodes), limits.LIMITS["steps"])
    first = Runs(runs.experiment, runs.label, runs.debug) if every else runs
    first.experiment = _resized(runs.experiment, most, most)
    train(first, first is runs)
    longest = max(_lengths(first, most), default=1)
    runs.experiment = _resized(runs.experiment, longest, every or longest)
    if first is not runs and not first.interrupted:
        train(runs, True)


def _resized(experiment: Experiment, steps: int, every: int) -> Experiment:
    limits.check("checkpoints", -(-steps // every) + 1)
    config = experiment.config | {"steps": steps, "checkpoint_every": every}
    resized = Experiment(experiment.name, experiment.seed, config)
    resized.source, resized.built = experiment.source, experiment.built
    return resized


def _lengths(runs: Runs, most: int) -> list[int]:
    """How many steps each cell took."""
    episodes, lengths = runs.experiment.config["episodes"], []
    for (setting, run), diverged_at in np.ndenumerate(runs.diverged_at):
        played = runs.series(setting, run)["episode_length"]
        finished = len(played) == episodes
        lengths.append(int(diverged_at if diverged_at >= 0 else played.sum() if finished else most))
    if stopped := lengths.count(most):
        warnings.warn(
            f"{stopped} of {len(lengths)} runs were stopped after {most:,} steps, before their "
            f"{episodes:,} episodes had ended; give the environment a time limit, or pass `steps`",
            stacklevel=5,
        )
    return lengths
