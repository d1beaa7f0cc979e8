"""Several agents' linear policies as one, over joint actions.

Their features lie end to end, and a joint action's preference is the sum of theirs for its parts.
Its softmax is then the product of theirs, and its greedy action has each one's greedy part.
"""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pipeline.features.base import Features, Observation
from pipeline.kernels.compiled import Struct
from pipeline.kernels.maths import exp_below_709
from pipeline.kernels.sparse import RealFeatureVector
from pipeline.policies.linear import Greedy, LinearFamily, LinearPolicy

View = tuple[Features, int, int]
"""An agent's features, the first dimension that they see, and how many."""


def joint_family(
    kinds: Sequence[type[LinearPolicy]], views: Sequence[View], sizes: Sequence[int]
) -> LinearFamily:
    """`sizes` has each agent's number of actions."""
    greedy = [issubclass(kind, Greedy) for kind in kinds]
    kind: Any = kinds[0] if len(set(kinds)) == 1 else functools.partial(Mixed, greedy, sizes)
    return LinearFamily(kind, JointFeatures(views), int(np.prod(sizes)))


class JointFeatures(Features):
    """The first agent's features, then those of the `rest`."""

    binary = False

    def __init__(self, views: Sequence[View]) -> None:
        (self.own, self.start, dimensions), *others = views
        self.seen, self.part = np.zeros(dimensions), self.own.vector()
        self.rest: Any = JointFeatures(others) if others else _NoFeatures()
        self.size, self.active = self.own.size + self.rest.size, self.own.active + self.rest.active
        self.cells = 0

    def in_run(self, seed: int, run: int) -> Self:
        self.own.in_run(seed, run)
        self.rest.in_run(seed, run)
        return self

    def vector(self) -> RealFeatureVector:
        return RealFeatureVector(self.active, self.size)

    def encode(self, observation: Observation, x: Any) -> None:
        self.append(observation, x, 0, 0)

    def append(self, observation: Observation, x: Any, feature: int, entry: int) -> None:
        """Encode from this feature, and this entry of x, on."""
        for d in range(len(self.seen)):
            self.seen[d] = observation[self.start + d]
        self.own.encode(self.seen, self.part)
        for n in range(self.part.active):
            x.indices[entry + n] = feature + self.part.indices[n]
            x.values[entry + n] = self.part.value(n)
        self.rest.append(observation, x, feature + self.own.size, entry + self.part.active)


class _NoFeatures(Struct):
    size = active = 0

    def in_run(self, seed: int, run: int) -> None:
        pass

    def append(self, observation: Observation, x: Any, feature: int, entry: int) -> None:
        pass


class Mixed(LinearPolicy):
    """The product of the agents' policies, where some are greedy and the others softmax."""

    def __init__(self, greedy: Sequence[bool], sizes: Sequence[int], *given: Any) -> None:
        super().__init__(*given)
        self.greedy, self.joint = np.array(greedy), np.zeros(self.actions)
        # alone[n, a] has agent n's part of a, and 0 for the others, whose preferences thus cancel.
        strides = [[np.prod(sizes[n + 1 :], dtype=int)] for n in range(len(sizes))]
        self.alone = np.array(np.unravel_index(np.arange(self.actions), sizes)) * strides

    def at_x(self) -> None:
        self.preferences()
        for action in range(self.actions):
            self.joint[action], self.pi[action] = self.pi[action], 1.0
        for n in range(len(self.greedy)):
            top = -np.inf
            for action in range(self.actions):
                top = max(top, self.joint[self.alone[n, action]])
            for action in range(self.actions):
                shortfall = self.joint[self.alone[n, action]] - top
                self.pi[action] *= (
                    (shortfall >= 0.0) if self.greedy[n] else exp_below_709(shortfall)
                )
        total = 0.0
        for action in range(self.actions):
            total += self.pi[action]
        for action in range(self.actions):
            self.pi[action] /= total
