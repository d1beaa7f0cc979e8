"""The Collision task (Ghiassian and Sutton, 2021)."""

from typing import TYPE_CHECKING, Any

from pipeline.environments.finite import FiniteMdp, draw_states

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Collision(FiniteMdp):
    """Eight states in a row, of which one of the first four is the start.

    Action 0 moves on, and from the last state pays 1 and ends the episode. Action 1 ends it at once.
    """

    name = "collision"

    def setup(self) -> None:
        table = {
            s: {0: [(1.0, min(s + 1, 7), float(s == 7), s == 7)], 1: [(1.0, s, 0.0, True)]}
            for s in range(8)
        }
        self.tabulate(table, start=[0.25] * 4 + [0.0] * 4)

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot([0, 7], [0, 0], color="0.6")
        draw_states(axes, [(s, 0) for s in range(8)], state)
