"""Tile coding with asymmetric offsets, in any number of dimensions."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Le

from pipeline.component import Count
from pipeline.core import limits
from pipeline.features.base import Features, Observation, bounds
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.maths import floor, fma, maximum, where, whole
from pipeline.kernels.sparse import FeatureVector, in_words
from pipeline.spaces import Space


class TileCoding(Features):
    """K overlapping grids, each with one active tile.

    With n tiles, dimension d has the fine coordinate q = floor((s - low) / (high - low) n K),
    and in tiling k the coordinate (q + (2d + 1) k mod K) // K, one of n + 1. Features run first
    dimension fastest, then by tiling, with the bias last.
    """

    name = "tile_coding"
    branch_free = True

    tiles: list[Count]
    tilings: Annotated[Count, Le(1024)]
    bias: bool = True
    low: list[float] | None = None
    high: list[float] | None = None

    def setup(self, space: Space) -> None:
        self.floor, self.ceiling = bounds(self, space, self.low, self.high, tiles=self.tiles)
        self.tilings, self.dimensions = Constant(self.tilings), Constant(space.dimensions)
        self.span = self.ceiling - self.floor
        # Gymnasium's observations are float32, and their upper bound may round down.
        self.top = np.minimum(self.ceiling, self.ceiling.astype(np.float32))
        self.top = np.where(self.ceiling - self.top < 1e-6 * self.span, self.top, self.ceiling)
        per_tiling = math.prod(n + 1 for n in self.tiles)
        self.size = per_tiling * self.tilings + self.bias
        limits.check("features", self.size)
        self.active = self.tilings + self.bias
        self.counts = np.array(self.tiles, np.float64)
        self.cells = min(math.prod(n * self.tilings + 1 for n in self.tiles), 2**62)

        # A fine coordinate's share of each active feature's index, so that encoding is a sum.
        tiling, shares, stride = np.arange(self.tilings), [], 1
        for d, n in enumerate(self.tiles):
            limits.check("fine cells x tilings in one dimension", n * self.tilings**2)
            fine = np.arange(n * self.tilings + 1)[:, None]
            shares.append(stride * ((fine + (2 * d + 1) * tiling % self.tilings) // self.tilings))
            stride *= n + 1
        shares[0] += per_tiling * tiling
        self.first_share = np.cumsum([0] + [len(share) for share in shares])
        table = np.zeros((self.first_share[-1], in_words(self.active)), np.uint32)
        table[:, : self.tilings] = np.concatenate(shares)
        table[: len(shares[0]), self.tilings : self.active] = self.size - 1
        self.shares = table.ravel()

    def fine(self, value: Lanes, d: int) -> Lanes:
        # A reciprocal would be quicker, but could move a value on a boundary to another tile.
        scaled = (value - self.floor[d]) / self.span[d] * self.counts[d] * self.tilings
        return where(value >= self.top[d], self.counts[d] * self.tilings, floor(maximum(scaled, 0)))

    def add_share(self, d: int, fine: int, x: FeatureVector) -> None:
        x.add_indices(self.shares, self.first_share[d] + fine, d > 0)

    def encode(self, observation: Observation, x: FeatureVector) -> None:
        for d in range(self.dimensions):
            self.add_share(d, whole(self.fine(observation[d], d)), x)

    def cell(self, observation: Sequence[Lanes]) -> Lanes:
        index = 0.0
        for d in range(self.dimensions - 1, -1, -1):
            index = fma(index, self.counts[d] * self.tilings + 1, self.fine(observation[d], d))
        return index

    def encode_cell(self, cell: int, x: FeatureVector) -> None:
        for d in range(self.dimensions):
            cell, fine = divmod(cell, self.first_share[d + 1] - self.first_share[d])
            self.add_share(d, fine, x)
