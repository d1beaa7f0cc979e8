"""What a behaviour provides."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pipeline.component import DISCRETE, Component
from pipeline.environments.base import Environment
from pipeline.features.base import Observation
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution, distribution_for


class Behaviour(Component):
    """A fixed policy, which makes experience or is the target of a prediction. Write `fill`."""

    package = "pipeline.experience.behaviours"
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE

    @classmethod
    def expand(cls, written: Any) -> Any:
        if isinstance(written, list):
            return {"name": "fixed", "probabilities": written}
        return super().expand(written)

    def setup(self, environment: Environment) -> None:
        """Check the parameters against the environment (raise UserError)."""

    def fill(self, observation: Observation, probabilities: Rows) -> None:
        """Write every action's probability. This runs compiled.

        For continuous actions, write each dimension's mean, and then each one's deviation.
        """
        raise NotImplementedError

    def distribution_for(self, environment: Environment, width: int = 1) -> Distribution:
        """What the numbers of `fill` describe."""
        return distribution_for(environment, width)

    def table(self, observations: np.ndarray, environment: Environment) -> np.ndarray:
        """What `fill` writes, with a row for each observation."""
        size = self.distribution_for(environment).size
        out = np.zeros((len(observations), size))
        _tabulate(self, np.array(observations, np.float64, order="C"), Rows(size, 1), out)
        return out

    def of(
        self, observations: np.ndarray, taken: np.ndarray, environment: Environment
    ) -> np.ndarray:
        """The probability, or the density, of the action taken at each observation."""
        table = functools.partial(self.table, environment=environment)
        return of_taken(table, observations, taken, self.distribution_for(environment))


def of_taken(
    table: Callable[[np.ndarray], np.ndarray],
    observations: np.ndarray,
    taken: np.ndarray,
    distribution: Distribution,
) -> np.ndarray:
    """distribution.of(table(observations), taken), without ever holding all of the table."""
    out, size = np.zeros(len(taken)), 2**20 // distribution.size + 1
    for first in range(0, len(taken), size):
        rows = slice(first, first + size)
        out[rows] = distribution.of(table(observations[rows]), taken[rows])
    return out


@kernel
def _tabulate(
    policy: Behaviour, observations: np.ndarray, probabilities: Rows, out: np.ndarray
) -> None:
    for row in range(len(out)):
        policy.fill(observations[row], probabilities)
        for action in range(out.shape[1]):
            out[row, action] = probabilities[action]
