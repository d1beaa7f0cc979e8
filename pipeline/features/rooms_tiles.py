"""The features of the Rooms task (Ghiassian and Sutton, 2021)."""

import numpy as np

from pipeline.errors import UserError
from pipeline.features.table import Listed
from pipeline.spaces import Space


class RoomsTiles(Listed):
    """Three tilings of 2 x 2 tiles over the 11 x 11 cells of rooms.

    Tiling t activates feature 4 t + floor((x + 3 t) / 10) + 2 floor((y + 3 t) / 10).
    """

    name = "rooms_tiles"

    def setup(self, space: Space) -> None:
        if not space.discrete or tuple(space.sizes) != (11, 11):
            raise UserError(
                f"{self.name} needs observations that are cells of an 11 x 11 grid, as those of "
                "rooms are; use tile_coding"
            )
        super().setup(space)
        self.allocate(size=12, active=3)
        (x, y), t = np.indices((11, 11)).reshape(2, -1, 1), np.arange(3)
        self.activate(4 * t + (x + 3 * t) // 10 + 2 * ((y + 3 * t) // 10))
