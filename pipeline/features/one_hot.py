"""One feature for each discrete state, or for each group of states."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.features.base import Features, Observation
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import clip, fma, whole
from pipeline.kernels.sparse import FeatureVector
from pipeline.spaces import Space


class OneHot(Features):
    """States are numbered with the last dimension fastest."""

    name = "one_hot"
    branch_free = True

    def setup(self, space: Space) -> None:
        if not space.discrete:
            raise UserError(
                f"{self.name} needs discrete observations, and these are real numbers; "
                "use tile_coding or identity"
            )
        limits.check("features", space.states)
        self.size, self.active, self.cells = space.states, 1, space.states
        self.floor, self.counts = np.array(space.low, float), np.array(space.sizes, float)

    def cell(self, observation: Sequence[Lanes]) -> Lanes:
        index = 0.0
        for d in range(len(observation)):
            digit = clip(observation[d] - self.floor[d], 0.0, self.counts[d] - 1)
            index = fma(index, self.counts[d], digit)
        return index

    def encode_cell(self, cell: int, x: FeatureVector) -> None:
        x.put(0, cell)

    def encode(self, observation: Observation, x: FeatureVector) -> None:
        self.encode_cell(whole(self.cell(observation)), x)  # type: ignore[arg-type]


class Aliased(OneHot):
    """One-hot, with the `merged` states sharing one feature."""

    name = "aliased"
    branch_free = False

    merged: tuple[Annotated[int, Ge(0)], ...] = (1, 2)

    def setup(self, space: Space) -> None:
        super().setup(space)
        if not self.merged or max(self.merged) >= self.cells:
            raise UserError(f"merged is {list(self.merged)}; states run from 0 to {self.cells - 1}")
        group = np.arange(self.cells)
        group[list(self.merged)] = min(self.merged)
        self.feature = np.unique(group, return_inverse=True)[1]
        self.size = int(self.feature.max()) + 1

    def encode_cell(self, cell: int, x: FeatureVector) -> None:
        x.indices[0] = self.feature[cell]
