"""A slippery grid with walls."""

import itertools
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Le

from pipeline.component import Count, Unit
from pipeline.environments.finite import FiniteMdp, Outcomes
from pipeline.errors import UserError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Cell = tuple[int, int]
MOVES = ((0, -1), (0, 1), (1, 0), (-1, 0))


class Gridworld(FiniteMdp):
    """Actions: left, right, down, up. Cells are [row, column]; states number them row by row.

    A legal move succeeds with `success_probability`, and the rest is shared by the other legal
    neighbours; a blocked move stays put. `rewards` lists [row, column, reward], paid for acting
    from that cell. Acting from a `terminal` cell ends the episode.
    """

    name = "gridworld"

    rows: Annotated[Count, Le(300)] = 5
    columns: Annotated[Count, Le(300)] = 5
    start_cell: Cell = (0, 0)
    walls: tuple[Cell, ...] = ((1, 1), (2, 2))
    rewards: tuple[tuple[int, int, float], ...] | None = None
    terminal_cells: tuple[Cell, ...] = ()
    success_probability: Unit = 0.9

    def setup(self) -> None:
        grid = list(itertools.product(range(self.rows), range(self.columns)))
        walls, ends = set(map(tuple, self.walls)), set(map(tuple, self.terminal_cells))
        self.cells = [cell for cell in grid if cell not in walls]
        self.numbers = {cell: number for number, cell in enumerate(self.cells)}
        rewards = [(*grid[-1], 1.0)] if self.rewards is None else self.rewards
        self.pays = {(row, column): reward for row, column, reward in rewards}
        start: Any = tuple(self.start_cell)
        named = dict(walls=walls, start_cell=[start], rewards=self.pays, terminal_cells=ends)
        listed = f"`walls` is {[list(wall) for wall in self.walls]}; `walls: []` has none"
        for key, cells in named.items():
            for cell in set(cells) - set(grid):
                hint = f". {listed}" if key == "walls" else "; give [row, column], counted from 0"
                raise UserError(
                    f"{key}: {list(cell)} is off the {self.rows} x {self.columns} grid{hint}"
                )
            for cell in walls & set(cells) if key != "walls" else ():
                raise UserError(f"{key}: {list(cell)} is a wall. {listed}")
        table = {
            number: {a: self._outcomes(cell, a, cell in ends) for a in range(len(MOVES))}
            for cell, number in self.numbers.items()
        }
        self.tabulate(table, [cell == start for cell in self.cells])

    def _outcomes(self, cell: Cell, action: int, ends: bool) -> Outcomes:
        reached = [self.numbers.get((cell[0] + down, cell[1] + right)) for down, right in MOVES]
        aim, reward = reached.pop(action), self.pays.get(cell, 0.0)
        if ends or aim is None:
            return [(1.0, self.numbers[cell], reward, ends)]
        others = [number for number in reached if number is not None]
        success = self.success_probability if others else 1.0
        slips = [((1 - success) / len(others), number, reward, False) for number in others]
        return [(success, aim, reward, False), *slips]

    def draw(self, axes: "Axes", state: Any = None) -> None:
        floor = np.zeros((self.rows, self.columns))
        floor[tuple(np.transpose(self.cells))] = 1
        axes.imshow(floor, cmap="gray", vmin=-0.4, vmax=1.1)
        for (row, column), reward in self.pays.items():
            axes.plot(column, row, "*", color="C2" if reward > 0 else "C1", markersize=16)
        if state is not None:
            axes.plot(*self.cells[int(state[0])][::-1], "o", color="C3", markersize=12)
