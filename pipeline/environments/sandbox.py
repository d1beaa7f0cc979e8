"""An empty grid with a goal, seen in one of four ways."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Le

from pipeline.component import Count
from pipeline.environments.base import Environment, Outcome, State
from pipeline.errors import UserError
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import clip, where
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RIGHT, LEFT, DOWN, UP = range(4)
FLOOR, AGENT, GOAL, WALL = range(4)
ANY = -1


class Sandbox(Environment):
    """Walk to the goal, which pays 1 and ends the episode. Actions: right, left, down, up.

    A move off the grid stays put. `start` and `goal` are [row, column]; one that is not given is
    drawn for each episode, and the two always differ.
    """

    name = "sandbox"
    actions = 4

    rows: Annotated[Count, Le(100)] = 10
    columns: Annotated[Count, Le(100)] = 10
    observation: Literal["coordinates", "image", "planes", "index"] = "coordinates"
    start_: tuple[int, int] | None = None
    goal: tuple[int, int] | None = None

    def specialised(self) -> Environment:
        views = dict(coordinates=Coordinates, image=Image, planes=Planes, index=Index)
        return views[self.observation](**vars(self))

    def setup(self) -> None:
        self.cells = self.rows * self.columns
        if self.cells < 2:
            raise UserError("a 1 x 1 grid has no room for a start and a goal; make it larger")
        self.start_number = self._number("start", self.start_)
        self.goal_number = self._number("goal", self.goal)
        if self.start_number == self.goal_number != ANY:
            raise UserError(f"start and goal are both {list(self.goal or ())}; they should differ")

    def _number(self, key: str, cell: tuple[int, int] | None) -> int:
        if cell is None:
            return ANY
        if not (0 <= cell[0] < self.rows and 0 <= cell[1] < self.columns):
            raise UserError(
                f"{key}: {list(cell)} is off the {self.rows} x {self.columns} grid; give "
                "[row, column], counted from 0"
            )
        return cell[0] * self.columns + cell[1]

    def state_of(self, agent: int, goal: int) -> State:
        """The row and column of the agent and of the goal, from cells numbered row by row."""
        n = self.columns
        return float(agent // n), float(agent % n), float(goal // n), float(goal % n)

    def start(self, rng: np.random.Generator) -> State:
        agent, goal = self.start_number, self.goal_number
        apart = 1 + int(rng.random() * (self.cells - 1))
        if agent == ANY:
            agent = int(rng.random() * self.cells) if goal == ANY else (goal + apart) % self.cells
        return self.state_of(agent, (agent + apart) % self.cells if goal == ANY else goal)

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        row, column, goal_row, goal_column = state
        down = where(action == DOWN, 1.0, where(action == UP, -1.0, 0.0))
        right = where(action == RIGHT, 1.0, where(action == LEFT, -1.0, 0.0))
        row = clip(row + down, 0.0, self.rows - 1.0)
        column = clip(column + right, 0.0, self.columns - 1.0)
        arrived = (row == goal_row) & (column == goal_column)
        return (row, column, goal_row, goal_column), where(arrived, 1.0, 0.0), arrived

    def expert(self, state: State, probabilities: Rows) -> None:
        """Uniform over the moves that shorten the way, or on the goal itself over all."""
        down, right = state[2] - state[0], state[3] - state[1]
        shortens = right > 0, right < 0, down > 0, down < 0
        ways = int(right != 0) + int(down != 0)
        for action in range(self.actions):
            probabilities[action] = shortens[action] / ways if ways else 1 / self.actions

    def draw(self, axes: "Axes", state: Any = None) -> None:
        across, down = np.arange(self.columns + 1) - 0.5, np.arange(self.rows + 1) - 0.5
        axes.vlines(across, down[0], down[-1], color="0.75", linewidth=1)
        axes.hlines(down, across[0], across[-1], color="0.75", linewidth=1)
        size = max(130 / max(self.rows, self.columns, 5), 4)
        if goal := self.goal if state is None else tuple(state[2:]):
            axes.plot(goal[1], goal[0], "*", color="C2", markersize=1.3 * size)
        if state is not None:
            axes.plot(state[1], state[0], "o", color="C3", markersize=0.8 * size)
        axes.set(xlim=(across[0], across[-1]), ylim=(down[-1], down[0]), aspect="equal")


class Coordinates(Sandbox):
    """Rows over `rows`, columns over `columns`, and 1 where the agent is on the edge."""

    branch_free = True
    space = Space(
        (0.0,) * 5, (1.0,) * 5, names=("row", "column", "goal row", "goal column", "on the edge")
    )

    def observe(self, state: State) -> Sequence[Lanes]:
        row, column, goal_row, goal_column = state
        rows, columns = float(self.rows), float(self.columns)
        edge = (row == 0.0) | (row == rows - 1.0) | (column == 0.0) | (column == columns - 1.0)
        on_edge = where(edge, 1.0, 0.0)
        return row / rows, column / columns, goal_row / rows, goal_column / columns, on_edge

    def restore(self, observation: np.ndarray) -> State:
        return (
            np.rint(observation[0] * self.rows),
            np.rint(observation[1] * self.columns),
            np.rint(observation[2] * self.rows),
            np.rint(observation[3] * self.columns),
        )


class Index(Sandbox):
    """The agent's cell, plus the goal's cell times the number of cells if the goal is drawn."""

    branch_free = True

    def setup(self) -> None:
        super().setup()
        self.stride = float(self.cells if self.goal is None else 0)
        states = self.cells**2 if self.goal is None else self.cells
        self.space = Space((0,), (states - 1,), discrete=True, names=("state",))

    def observe(self, state: State) -> Sequence[Lanes]:
        n = float(self.columns)
        return (state[0] * n + state[1] + self.stride * (state[2] * n + state[3]),)

    def restore(self, observation: np.ndarray) -> State:
        goal, agent = divmod(int(observation[0]), self.cells)
        return self.state_of(agent, goal if self.goal_number == ANY else self.goal_number)


class Image(Sandbox):
    """(rows + 2, columns + 2), with a border: 0 floor, 1 agent, 2 goal, 3 wall."""

    def setup(self) -> None:
        super().setup()
        empty = self.painted(np.pad(np.zeros((self.rows, self.columns)), 1, constant_values=WALL))
        self.empty, self.seen = empty.flatten(), empty.flatten()
        self.space = Space(
            (0.0,) * empty.size, (float(empty.max()),) * empty.size, True, (), empty.shape
        )

    def painted(self, kinds: np.ndarray) -> np.ndarray:
        return kinds

    def mark(self, pixel: int, kind: int) -> None:
        self.seen[pixel] = kind

    def shows(self, observation: np.ndarray, pixel: int, kind: int) -> bool:
        return bool(observation[pixel] == kind)

    def pixel(self, row: float, column: float) -> int:
        return int((row + 1) * (self.columns + 2) + column + 1)

    def observe(self, state: State) -> Sequence[Lanes]:
        """The next call writes over the array."""
        for d in range(len(self.seen)):
            self.seen[d] = self.empty[d]
        self.mark(self.pixel(state[2], state[3]), GOAL)
        self.mark(self.pixel(state[0], state[1]), AGENT)
        return self.seen  # type: ignore[return-value]

    def restore(self, observation: np.ndarray) -> State:
        agent, goal = 0, ANY
        for cell in range(self.cells):
            pixel = self.pixel(cell // self.columns, cell % self.columns)
            agent = cell if self.shows(observation, pixel, AGENT) else agent
            goal = cell if self.shows(observation, pixel, GOAL) else goal
        return self.state_of(agent, agent if goal == ANY else goal)  # the agent can hide the goal


class Planes(Image):
    """(rows + 2, columns + 2, 3): ones for the agent, the goal and the wall."""

    def painted(self, kinds: np.ndarray) -> np.ndarray:
        return (kinds[..., None] == (AGENT, GOAL, WALL)).astype(float)

    def mark(self, pixel: int, kind: int) -> None:
        self.seen[3 * pixel + kind - AGENT] = 1.0

    def shows(self, observation: np.ndarray, pixel: int, kind: int) -> bool:
        return bool(observation[3 * pixel + kind - AGENT] == 1.0)
