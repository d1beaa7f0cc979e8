"""The partly observable office of the ACE paper (Graves et al., 2023)."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from pipeline.environments.base import State
from pipeline.environments.finite import FiniteMdp, Outcomes
from pipeline.kernels.lanes import Lanes
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLAN = (
    "#########",
    "#hhh#rrr#",
    "#hhhrrrr#",
    "#hhh#rrr#",
    "#hhh#####",
    "#hhh#rrr#",
    "#hhhrrrr#",
    "#hhh#rrr#",
    "#########",
)
KINDS = {"#": "wall", "h": "hall", "r": "room"}
GOALS = {(1, 7): 1.0, (3, 7): 0.0, (5, 7): 0.0, (7, 7): 0.5}
HEADINGS = ((-1, 0), (0, 1), (1, 0), (0, -1))
START = (4, 1, 1)
"""Row, column and heading."""
VIEW = tuple(itertools.product((2, 1, 0), (-1, 0, 1)))
"""How far each cell in view lies ahead of the agent, and to its right."""
MINIGRID = np.array([(2, 5, 0), (3, 2, 0), (3, 1, 0)], float)
"""MiniGrid's object, colour and state for each kind of cell."""
MINIGRID_AGENT = (1, 0, 0)


class VirtualOffice(FiniteMdp):
    """A hall and two rooms that look alike, with hidden goals. Actions: north, east, south, west.

    An action turns the agent that way and moves it, unless a wall is there. It sees 3 x 3 cells, far
    to near and left to right, from the middle of the nearest row. Each has three entries: one for
    each of wall, hall and room, or with `codes: minigrid`, MiniGrid's numbers for its object, colour
    and state. An observation is scaled to length 1.
    """

    name = "virtual_office"

    codes: Literal["one_hot", "minigrid"] = "one_hot"

    def setup(self) -> None:
        cells = np.argwhere(_kinds() > 0).tolist()
        self.poses = [(*cell, heading) for cell in cells for heading in range(len(HEADINGS))]
        table = {
            number: {
                action: self._outcomes(pose[0], pose[1], action) for action in range(len(HEADINGS))
            }
            for number, pose in enumerate(self.poses)
        }
        self.tabulate(table, [pose == START for pose in self.poses])
        one_hot = self.codes == "one_hot"
        encode = _one_hot if one_hot else _minigrid
        views = np.array([encode(_kinds_in_view(*pose)).ravel() for pose in self.poses])
        self.views = views / np.linalg.norm(views, axis=1, keepdims=True)
        names = [
            f"{entry} at {ahead} ahead, {right} right"
            for ahead, right in VIEW
            for entry in (KINDS.values() if one_hot else ("object", "colour", "state"))
        ]
        high = (float(self.views.max()),) * len(names)
        self.space = Space((0.0,) * len(names), high, names=tuple(names))

    def _outcomes(self, row: int, column: int, action: int) -> Outcomes:
        cell = row + HEADINGS[action][0], column + HEADINGS[action][1]
        if PLAN[cell[0]][cell[1]] == "#":
            cell = row, column
        return [(1.0, self.poses.index((*cell, action)), GOALS.get(cell, 0.0), cell in GOALS)]

    def observe(self, state: State) -> Sequence[Lanes]:
        return self.views[int(state[0])]

    def draw(self, axes: "Axes", state: Any = None) -> None:
        colours = np.array([(0.35, 0.35, 0.35), (0.75, 0.86, 0.96), (0.78, 0.92, 0.8)])
        axes.imshow(colours[_kinds()])
        for (row, column), reward in GOALS.items():
            axes.text(column, row, f"{reward:g}", ha="center", va="center")
        if state is not None:
            row, column, heading = self.poses[int(state[0])]
            axes.plot(column, row, "^>v<"[heading], color="C3", markersize=14)


def _kinds() -> np.ndarray:
    return np.array([[list(KINDS).index(letter) for letter in row] for row in PLAN])


def _kinds_in_view(row: int, column: int, heading: int) -> np.ndarray:
    """The far, the middle and the near row. Beyond the plan, all is wall."""
    forward, rightward = HEADINGS[heading], HEADINGS[(heading + 1) % len(HEADINGS)]
    cells = np.clip((row, column) + np.dot(VIEW, (forward, rightward)), 0, len(PLAN) - 1)
    return _kinds()[tuple(cells.T)].reshape(3, 3)


def _one_hot(kinds: np.ndarray) -> np.ndarray:
    """A far cell that lies behind a wall is seen as wall."""
    far, middle, near = kinds
    return np.eye(len(KINDS))[[np.where(middle == 0, 0, far), middle, near]]


def _minigrid(kinds: np.ndarray) -> np.ndarray:
    """The far row is unseen, and so all zeros, where the whole middle row is wall."""
    codes = MINIGRID[kinds]
    codes[0] *= kinds[1].any()
    codes[2, 1] = MINIGRID_AGENT
    return codes
