"""What a feature map provides."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from pipeline.component import Component, Spec
from pipeline.core import contracts
from pipeline.core.libraries import is_users
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.sparse import Binary, Real
from pipeline.spaces import Space

Observation = Sequence[float] | np.ndarray


class Features(Component):
    """A map to vectors of `size` entries, `active` of which are written for each observation.

    Features that are constant on each of finitely many cells may also give `cells`, `cell` and
    `encode_cell`, which lets evaluation tabulate a policy. All but `setup` run compiled.
    """

    package = "pipeline.features"

    binary: ClassVar[bool] = True
    """If false, `encode` fills `x.values` too, and step sizes are not divided by `active`."""

    branch_free: ClassVar[bool] = False
    """Whether `encode` works on lanes as it is. Otherwise it is called for one lane at a time."""

    @classmethod
    def over(cls, space: Space, spec: Spec) -> Self:
        features = cls.create(spec)
        features.cells = 0
        features.setup(space)
        if is_users(type(features)):
            contracts.check_features(features, space)
        return features

    def setup(self, space: Space) -> None:
        """Check the parameters against the space (raise UserError), and set the sizes."""
        self.size: int
        self.active: int
        self.cells: int

    def encode(self, observation: Observation, x: Binary) -> None:
        """Write the observation's features into x."""
        raise NotImplementedError

    def cell(self, observation: Sequence[Lanes]) -> Lanes:
        """Which cell holds the observation. This must work on lanes."""
        raise NotImplementedError

    def encode_cell(self, cell: int, x: Binary) -> None:
        raise NotImplementedError

    def vector(self) -> Binary:
        """An empty vector for `encode` to fill."""
        ascending = self.active == 1 or not is_users(type(self))  # built-in ones write in order
        return (Binary if self.binary else Real)(self.active, self.size, ascending)

    def per_feature(self, step_size: Lanes) -> Lanes:
        return step_size / self.active if self.binary else step_size

    def dense(self, observations: np.ndarray) -> np.ndarray:
        """The whole vectors, (..., size), for observations (..., dimensions)."""
        flat = np.array(observations, np.float64).reshape(-1, np.shape(observations)[-1])
        vectors = np.zeros((len(flat), self.size))
        _fill(self, flat, self.vector(), vectors)
        return vectors.reshape(*np.shape(observations)[:-1], self.size)


@kernel
def _fill(features: Features, observations: np.ndarray, x: Binary, vectors: np.ndarray) -> None:
    for row in range(len(observations)):
        features.encode(observations[row], x)
        for entry in range(x.active):
            vectors[row, x.indices[entry]] = x.value(entry)
