"""Baird's counterexample (1995), as Sutton and Barto (2018) give it."""

from typing import TYPE_CHECKING, Any

from pipeline.environments.finite import FiniteMdp, draw_states

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Baird(FiniteMdp):
    """Seven states, with no reward and no end. Action 0 leads to any of the first six; 1, to the last."""

    name = "baird"

    def setup(self) -> None:
        row = {0: [(1 / 6, s, 0.0, False) for s in range(6)], 1: [(1.0, 6, 0.0, False)]}
        self.tabulate(dict.fromkeys(range(7), row), start=[1 / 7] * 7)

    def draw(self, axes: "Axes", state: Any = None) -> None:
        for s in range(6):
            axes.plot([s, 2.5], [1, 0], color="0.6")
        draw_states(axes, [*((s, 1) for s in range(6)), (2.5, 0)], state)
