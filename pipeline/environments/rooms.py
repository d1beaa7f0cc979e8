"""The four rooms of the Rooms task (Ghiassian and Sutton, 2021)."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.environments.base import Environment, State
from pipeline.environments.finite import FiniteMdp, Outcomes
from pipeline.errors import UserError
from pipeline.kernels.lanes import Lanes
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = tuple[int, int]


class Room(NamedTuple):
    xs: range
    ys: range
    doors: tuple[Cell, Cell]

    @property
    def cells(self) -> list[Cell]:
        return list(itertools.product(self.xs, self.ys))


SIDE = 11
MOVES = ((0, 1), (0, -1), (1, 0), (-1, 0))
ROOMS = (
    Room(range(5), range(5), ((5, 1), (1, 5))),
    Room(range(5), range(6, 11), ((1, 5), (5, 8))),
    Room(range(6, 11), range(5, 11), ((5, 8), (8, 4))),
    Room(range(6, 11), range(4), ((8, 4), (5, 1))),
)


class Rooms(FiniteMdp):
    """Four rooms on an 11 x 11 grid, joined by four doors. Actions: up, down, right, left.

    The observation is the cell (x, y), counted from the bottom left, where a run starts. A blocked
    move stays put. There is no reward and no end.
    """

    name = "rooms"

    def setup(self) -> None:
        cells = sorted({cell for room in ROOMS for cell in [*room.cells, *room.doors]})
        self.numbers = {cell: number for number, cell in enumerate(cells)}
        table: dict[int, dict[int, Outcomes]] = {
            number: {
                action: [(1.0, self.numbers.get((x + dx, y + dy), number), 0.0, False)]
                for action, (dx, dy) in enumerate(MOVES)
            }
            for (x, y), number in self.numbers.items()
        }
        self.tabulate(table, [cell == (0, 0) for cell in cells])
        self.cells = np.array(cells, np.float64)
        self.space = Space((0, 0), (SIDE - 1, SIDE - 1), discrete=True, names=("x", "y"))

    def observe(self, state: State) -> Sequence[Lanes]:
        return self.cells[int(state[0]), 0], self.cells[int(state[0]), 1]

    def restore(self, observation: np.ndarray) -> State:
        cell = int(observation[0]), int(observation[1])
        if cell not in self.numbers:
            raise UserError(f"the observation {list(cell)} is in a wall of rooms")
        return (float(self.numbers[cell]),)

    def draw(self, axes: "Axes", state: Any = None) -> None:
        floor = np.zeros((SIDE, SIDE))
        floor[tuple(self.cells.astype(int).T)] = 1
        axes.imshow(floor.T, cmap="gray", vmin=-0.4, vmax=1.1, origin="lower")
        if state is not None:
            axes.plot(*self.observe(state), "o", color="C3", markersize=12)


def require_rooms(environment: Environment, name: str) -> None:
    """Refuse any other environment for the component `name`, which is made for this one."""
    if not isinstance(environment, Rooms):
        raise UserError(f"{name} is for the environment rooms, and this is {environment.title}")
