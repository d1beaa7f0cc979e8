"""Learners that update a small compiled network after each step."""

import contextlib
from typing import Any, ClassVar

import numpy as np

from pipeline.core import tracebacks
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.kernels.network import Network
from pipeline.learners import widths
from pipeline.learners.base import Profile, Recipe, Training
from pipeline.learners.block import Block
from pipeline.learners.stepwise import StepLearner
from pipeline.policies.linear import LinearPolicy
from pipeline.policies.network import NetworkFamily, policy_of


class NetworkLearner(StepLearner):
    """A `StepLearner` that stores a network, `self.net`, with an output for each action.

    It has no features. Cells learn one at a time, so its parameters are plain floats.
    """

    has_precision = False
    features: ClassVar[Any] = None  # type: ignore[misc]
    agents: ClassVar[Any] = None  # type: ignore[misc]

    def setup(self, block: Block) -> None:
        """Check the parameters (raise UserError), and allocate. `net` is what gets stored."""
        self.net: Network

    def policy_of(self, net: Network) -> LinearPolicy:
        """In `setup`: the `evaluated_as` policy of a network's outputs.

        After its `at(observation)`, `pi` holds the probabilities and the network's row 0 the outputs.
        """
        return policy_of(self.evaluated_as, net)

    def save(self, lane: int, out: np.ndarray) -> None:
        self.net.save(out)

    def check_storage(self, block: Block) -> None:
        net = getattr(self, "net", None)
        if not isinstance(net, Network) or net.outputs != block.actions:
            message = "it needs `self.net = block.network(hidden, block.actions)`"
            raise tracebacks.mistake_in(type(self), message, "setup")

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        block = Block.for_one_cell(source.environment, source.online)
        cls.build(recipe, values[:1], source.environment, block)

    @classmethod
    def draws(cls, recipe: Recipe) -> bool:
        return True

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Any:
        return NetworkFamily(cls.evaluated_as, cls._example(recipe, environment).net.architecture)

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        net = cls._example(recipe, source.environment).net
        rows = net.batch / recipe.fixed.get("update_every", 1)
        step = 0.5e-6 + net.parameters.size * (0.15e-9 + 0.09e-9 * rows)
        step += source.online * 20e-9 * source.environment.slowness
        stored = 8 * net.architecture.stored * (len(checkpoints) + 5)
        replayed = min(recipe.fixed.get("buffer_size", 0), checkpoints[-1])
        memory = stored + int(replayed) * 16 * (source.environment.space.dimensions + 3)
        return Profile(checkpoints[-1] * step * cls.slowness, memory)

    @classmethod
    def arrangements(cls, training: Training, family: Any) -> list[widths.Arrangement]:
        return []

    @classmethod
    def _example(cls, recipe: Recipe, environment: Environment) -> "NetworkLearner":
        """A learner to read the network's shape from, built offline or, if it refuses that, online.

        Real parameters cannot shape the network, so any will do: their defaults, or else 0.5.
        """
        parameters = cls.parameters()
        defaults = [getattr(parameters.get(name), "default", None) for name in recipe.names]
        values = np.array([[value if isinstance(value, float) else 0.5 for value in defaults]])
        with contextlib.suppress(UserError):
            return cls.build(recipe, values, environment, Block.for_one_cell(environment, False))
        return cls.build(recipe, values, environment, Block.for_one_cell(environment, True))
