"""Features that are listed, or drawn at random, for each discrete state."""

from typing import Any

import numpy as np

from pipeline.component import Count
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.features.one_hot import OneHot
from pipeline.kernels.sparse import Binary
from pipeline.spaces import Space


def check_rows(rows: list[list[float]], space: Space) -> None:
    if len(rows) != space.states:
        raise UserError(
            f"the table has {len(rows)} rows, but there are {space.states} states; give one for each"
        )


class Table(OneHot):
    """A row of real numbers for each discrete state. Step sizes are used as given."""

    name = "table"
    binary = False
    branch_free = False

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
        self.size, self.active = table.shape[1], max(int((table != 0).sum(axis=1).max()), 1)
        # Each row's entries that are not zero, made up to `active` with some that are.
        self.indices = np.sort(np.argsort(table == 0, axis=1, kind="stable")[:, : self.active])
        self.values = np.take_along_axis(table, self.indices, axis=1)

    def encode_cell(self, cell: int, x: Any) -> None:
        for entry in range(x.active):
            x.put(entry, self.indices[cell, entry], self.values[cell, entry])


class RandomBinary(OneHot):
    """Each discrete state has `active` ones among `size` features, drawn anew for each run."""

    name = "random_binary"
    branch_free = False
    random = True

    size: Count
    active: Count

    def setup(self, space: Space) -> None:
        size, active = self.size, self.active
        super().setup(space)
        self.size, self.active = size, active
        if active > size:
            raise UserError(f"active is {active}, but there are only {size} features (size)")
        limits.check("states x features in a table", self.cells * size)

    def draw(self, rng: np.random.Generator) -> None:
        shuffled = rng.permuted(
            np.broadcast_to(np.arange(self.size), (self.cells, self.size)), axis=1
        )
        self.indices = np.sort(shuffled[:, : self.active]).astype(np.uint32, order="C")

    def encode_cell(self, cell: int, x: Binary) -> None:
        for entry in range(x.active):
            x.put(entry, self.indices[cell, entry])
