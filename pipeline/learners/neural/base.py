"""What the neural learners share."""

import functools
import importlib.metadata
import importlib.util
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Learned, Learner, Profile, Recipe, Training
from pipeline.learners.neural.cell_group import CellGroup
from pipeline.learners.neural.nets.base import Net
from pipeline.policies.family import Family
from pipeline.policies.neural import NeuralFamily, NeuralGaussianFamily

if TYPE_CHECKING:
    from pipeline.learners.neural.programs.network import Network

MOST_LANES = 16
GROUP_BYTES = 2**27
JAX_BYTES = 260 * 2**20
"""JAX's own memory. Counting it also limits a job to one thread, as XLA has one per process."""
MOST_HELD = 2**26
LIBRARIES = ("jax", "jaxlib", "optax", "equinox")


@functools.cache
def _versions() -> list[str]:
    return [
        importlib.metadata.version(name) for name in LIBRARIES if importlib.util.find_spec(name)
    ]


def check_held(key: str, rows: int, environment: Environment) -> None:
    """Refuse a parameter that would hold too many observations in memory at once."""
    most = MOST_HELD // (environment.space.dimensions + environment.actions)
    if rows > most:
        raise UserError(f"{key} is {rows:,}; with observations this large the limit is {most:,}")


class NeuralLearner(Learner):
    """A subclass writes `learn`, `lane_bytes` and `seconds`."""

    action_kinds = ANY_ACTIONS
    constant_sd: ClassVar[bool] = False
    """Whether a Gaussian policy has the same deviations at every observation."""

    __incidental__ = ("seconds",)

    net: Net = cast(Any, "auto")

    @classmethod
    def outside_code(cls) -> list[str]:
        return _versions()

    @classmethod
    def network(cls, recipe: Recipe, environment: Environment, outputs: int = 0) -> "Network":
        """The recipe's net on this environment: an actor, unless it has a number of `outputs`."""
        if not all(map(importlib.util.find_spec, LIBRARIES)):
            raise UserError(
                f"{cls.name} needs JAX, Optax and Equinox; install them with "
                "`pip install 'offtrace[deep]'`"
            )
        from pipeline.learners.neural.programs.heads import Gaussian, Softmax
        from pipeline.learners.neural.programs.network import network

        net = cast(Net, recipe.classes["net"](**recipe.fixed))
        if environment.action_box and not outputs:
            return network(
                net, environment.space, Gaussian(environment.action_box, cls.constant_sd)
            )
        return network(net, environment.space, Softmax(outputs or environment.actions))

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Family:
        network = cls.network(recipe, environment)
        kind = NeuralGaussianFamily if environment.continuous_actions else NeuralFamily
        return kind(network, network.size, environment.actions)

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        lanes = cls._lanes(recipe, source.environment, checkpoints)
        memory = JAX_BYTES + lanes * cls.lane_bytes(recipe, source.environment, checkpoints)
        seconds = cls.seconds(recipe, source.environment, checkpoints)
        return Profile(seconds, memory, min(settings, lanes), max(lanes // settings, 1))

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        width = cls._lanes(training.recipe, training.environment, training.checkpoints)
        network = cls.network(training.recipe, training.environment)
        from pipeline.learners.neural.programs import fixed_numerics

        cells = itertools.product(training.runs, training.values)
        while chosen := list(itertools.islice(cells, width)):
            group = CellGroup(training, chosen, width, network)
            with fixed_numerics():
                cls.learn(group)
            yield from group.results()

    @classmethod
    def _lanes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        fitting = GROUP_BYTES // cls.lane_bytes(recipe, environment, checkpoints)
        return min(max(fitting, 1), MOST_LANES)

    @classmethod
    def learn(cls, group: CellGroup) -> None:
        """Fill in the group's checkpoints, divergence and series."""
        raise NotImplementedError

    @classmethod
    def lane_bytes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        raise NotImplementedError

    @classmethod
    def seconds(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> float:
        """The rough cost of one setting and run."""
        raise NotImplementedError
