"""What the neural learners share."""

import collections
import contextlib
import functools
import importlib.metadata
import importlib.util
import itertools
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Learned, Learner, Profile, Recipe, Training
from pipeline.learners.block import Block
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


class Cells:
    """The cells that one JAX program trains, padded to `width` lanes so that it has one shape."""

    def __init__(
        self, training: Training, cells: list[tuple[int, np.ndarray]], width: int, actor: "Network"
    ) -> None:
        """Each of `cells` is a run's number and a setting's real-valued parameters."""
        self.training, self.width, self.actor, self.count = training, width, actor, len(cells)
        self.fixed, self.runs = training.recipe.fixed, [run for run, _ in cells]
        values = np.zeros((len(training.recipe.names), width), np.float32)
        with np.errstate(over="ignore"):
            values[:, : self.count] = np.transpose([setting for _, setting in cells])
        self.real = dict(zip(training.recipe.names, values, strict=True))
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def block(self) -> Block:
        """A new one for each cell's recorder."""
        environment, steps = self.training.environment, int(self.training.checkpoints[-1])
        online = not self.training.experience
        return Block(1, environment.actions, environment.space.dimensions, steps, online)

    def initial(self, network: "Network", role: str) -> list[np.ndarray]:
        """Weights for every lane. A run's settings start alike, and spare lanes like the last."""
        own = [network.initial(stream(self.training.seed, run, role)) for run in self.runs]
        return own + own[-1:] * (self.width - self.count)

    @contextlib.contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        """Each cell gets an equal share of these CPU seconds, as the series `seconds_<activity>`."""
        began = time.process_time()
        yield
        self.seconds[f"seconds_{activity}"] += (time.process_time() - began) / self.count


class NeuralLearner(Learner):
    """A subclass writes `learn`, `lane_bytes` and `seconds`."""

    action_kinds = ANY_ACTIONS
    constant_sd: ClassVar[bool] = False
    """Whether a Gaussian policy has the same deviations at every observation."""

    __incidental__ = ("seconds",)

    net: Net = cast(Any, "auto")

    @classmethod
    def dependencies(cls) -> list[str]:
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
            group = Cells(training, chosen, width, network)
            with fixed_numerics():
                results = cls.learn(group)
            shares = {name: np.array([[seconds]]) for name, seconds in group.seconds.items()}
            yield from (one._replace(series=one.series | shares) for one in results)

    @classmethod
    def _lanes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        fitting = GROUP_BYTES // cls.lane_bytes(recipe, environment, checkpoints)
        return min(max(fitting, 1), MOST_LANES)

    @classmethod
    def learn(cls, group: Cells) -> list[Learned]:
        """A result for each of the cells, from its `Recorder`."""
        raise NotImplementedError

    @classmethod
    def lane_bytes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        raise NotImplementedError

    @classmethod
    def seconds(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> float:
        """The rough cost of one setting and run."""
        raise NotImplementedError
