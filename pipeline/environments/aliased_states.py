"""The counterexample of the ACE paper."""

from typing import TYPE_CHECKING, Any

from pipeline.environments.finite import FiniteMdp, draw_states

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLACES = ((0.0, 1.0), (-1.0, 0.0), (1.0, 0.0))


class AliasedStates(FiniteMdp):
    """Action 0 or 1 leads to state 1 or 2. State 1 then pays 2 for action 0; state 2, 1 for action 1."""

    name = "aliased_states"

    def setup(self) -> None:
        table = {
            0: {0: [(1.0, 1, 0.0, False)], 1: [(1.0, 2, 0.0, False)]},
            1: {0: [(1.0, 1, 2.0, True)], 1: [(1.0, 1, 0.0, True)]},
            2: {0: [(1.0, 2, 0.0, True)], 1: [(1.0, 2, 1.0, True)]},
        }
        self.tabulate(table, start=[1.0, 0.0, 0.0])

    def draw(self, axes: "Axes", state: Any = None) -> None:
        axes.plot(*zip(PLACES[1], PLACES[0], PLACES[2], strict=True), color="0.6")
        draw_states(axes, PLACES, state)
