"""How many cells learn side by side. That shapes the speed, and never a result."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.environments.base import Environment
from pipeline.kernels import processor
from pipeline.kernels.compiled import is_interpreted
from pipeline.learners.base import Profile, Training
from pipeline.policies.linear import Linear

__incidental__ = True

BLOCK_BYTES = 2**27
OWN_TRAJECTORY_WIDTH = 8
"""The width of a block whose lanes have their own trajectories. More would crowd the cache."""
MOST_DIMENSIONS = 12
"""Such lanes pass an observation around as a tuple, so it can have no more dimensions than this."""
FEWEST_SHARING = 3
"""With fewer settings than this, replay is quicker with runs as lanes."""
SHORT_STEPS = 50_000
FEWEST_SECONDS = 0.2
"""Online runs are learned in groups that take at least this long, since each has a fixed cost."""


class Arrangement(NamedTuple):
    width: int
    own_trajectories: bool = False
    """Whether lanes are cells with their own trajectories, or settings that replay the same run."""


def arrange(
    family: Linear,
    environment: Environment,
    checkpoints: np.ndarray,
    online: bool,
    settings: int,
    runs: int,
    single: bool = False,
) -> list[Arrangement]:
    """The quickest arrangements that fit in memory, best first."""
    room = 2 if single else 1  # lanes in the place of one in double precision
    widths = (
        ()
        if is_interpreted()
        else (16 * room, processor.WIDEST * room, 4 * room, OWN_TRAJECTORY_WIDTH)
    )
    fitting = [n for n in widths if n * _lane_bytes(family, checkpoints) <= BLOCK_BYTES * room]
    # Each width compiles anew, so ties go to the first.
    usual = [n for n in widths[:3] if n in fitting and settings > 1 and not online]
    shared = min(usual, key=lambda n: math.ceil(settings / n) * _slowness(n / room), default=1)
    possible = OWN_TRAJECTORY_WIDTH in fitting and environment.space.dimensions <= MOST_DIMENSIONS
    if online:
        pays = environment.explicit_state and settings * runs > 1
    else:
        pays = settings < FEWEST_SHARING and settings * runs >= OWN_TRAJECTORY_WIDTH
    return [Arrangement(OWN_TRAJECTORY_WIDTH, True)] * (possible and pays) + [Arrangement(shared)]


def arranged_for(training: Training) -> int:
    """How many settings to arrange for. A short cell alone takes its sweep's lanes, to spare a compile."""
    alone = len(training.values) * len(training.runs) == 1
    short = training.experience and training.checkpoints[-1] <= SHORT_STEPS
    return training.swept if alone and short else len(training.values)


def profile(
    family: Linear,
    environment: Environment,
    checkpoints: np.ndarray,
    online: bool,
    settings: int,
    slowness: float,
    single: bool = False,
) -> Profile:
    width, own_trajectories = arrange(
        family, environment, checkpoints, online, settings, OWN_TRAJECTORY_WIDTH, single
    )[0]
    room = 2 if single else 1
    step = (70e-9 + 3.3e-9 * family.features.active * (family.shape[0] + 3)) * slowness
    step += online * 20e-9 * environment.slowness
    step *= 1 / 4 if own_trajectories else _slowness(width / room) / min(width, settings)
    runs = (
        OWN_TRAJECTORY_WIDTH // math.gcd(settings, OWN_TRAJECTORY_WIDTH)
        if own_trajectories and settings < 4 * OWN_TRAJECTORY_WIDTH
        else 1
    )
    if own_trajectories and online:
        runs *= math.ceil(FEWEST_SECONDS / (runs * settings * max(checkpoints[-1], 1000) * step))
    memory = width * _lane_bytes(family, checkpoints) // room
    return Profile(
        checkpoints[-1] * step, memory, min(width, settings) if own_trajectories else width, runs
    )


def _lane_bytes(family: Linear, checkpoints: np.ndarray) -> int:
    """A lane needs its checkpoints twice, and about five vectors the size of the actor's."""
    return 8 * math.prod(family.shape) * (2 * len(checkpoints) + 5)


def _slowness(width: float) -> float:
    """The relative time of a block's step. Up to 20 lanes, latency sets it, and not the width."""
    return max(1, width / 20)
