"""Features that are listed, or drawn at random, for each discrete state."""

from typing import Any

import numpy as np

from pipeline.component import Count
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.features.one_hot import OneHot
from pipeline.kernels.sparse import FeatureVector, in_words
from pipeline.spaces import Space


def check_rows(rows: list[list[float]], space: Space) -> None:
    if len(rows) != space.states:
        raise UserError(
            f"the table has {len(rows)} rows, but there are {space.states} states; give one for each"
        )


class Listed(OneHot):
    """Features whose active indices are looked up by the state's number."""

    branch_free = False

    def allocate(self, size: int, active: int) -> None:
        limits.check("states x features in a table", self.cells * size)
        self.size, self.active, self.dense_traces = size, active, size <= 4 * active
        self.indices = np.zeros(self.cells * in_words(active), np.uint32)

    def activate(self, orders: np.ndarray) -> np.ndarray:
        """The first features of each state's order, (states, size), become its active ones."""
        chosen = np.sort(orders[:, : self.active])
        self.indices.reshape(self.cells, -1)[:, : self.active] = chosen
        return chosen

    def encode_cell(self, cell: int, x: FeatureVector) -> None:
        x.add_indices(self.indices, cell, False)


class Table(Listed):
    """A row of real numbers for each discrete state. Step sizes are used as given."""

    name = "table"
    binary = False

    rows: list[list[float]]

    def setup(self, space: Space) -> None:
        super().setup(space)
        check_rows(self.rows, space)
        for number, row in enumerate(self.rows):
            if not row or len(row) != len(self.rows[0]):
                raise UserError(
                    f"row {number} of the table has {len(row)} numbers; every row needs one for "
                    "each feature, and so as many as the others"
                )
        table = np.array(self.rows, np.float64)
        self.allocate(table.shape[1], max(int(np.count_nonzero(table, axis=1).max()), 1))
        chosen = self.activate(np.argsort(table == 0, axis=1, kind="stable"))  # zeros come last
        self.values = np.take_along_axis(table, chosen, axis=1)

    def encode_cell(self, cell: int, x: Any) -> None:
        x.add_indices(self.indices, cell, False)
        for entry in range(x.active):
            x.values[entry] = self.values[cell, entry]


class RandomBinary(Listed):
    """Each discrete state has `active` ones among `size` features, drawn anew for each run."""

    name = "random_binary"
    random = True

    size: Count
    active: Count

    def setup(self, space: Space) -> None:
        size, active = self.size, self.active
        if active > size:
            raise UserError(f"active is {active}, but there are only {size} features (size)")
        super().setup(space)
        self.allocate(size, active)

    def draw(self, rng: np.random.Generator) -> None:
        self.activate(rng.permuted(np.tile(np.arange(self.size), (self.cells, 1)), axis=1))
