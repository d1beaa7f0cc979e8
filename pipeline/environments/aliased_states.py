"""The counterexample of the ACE paper."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Le

from pipeline.component import Count
from pipeline.environments.finite import FiniteMdp, Outcomes, draw_states

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class AliasedStates(FiniteMdp):
    """Action 0 or 1 leads to state 1 or 2. State 1 then pays 2 for action 0; state 2, 1 for action 1.

    With a `length` above 1, each side is a corridor in which its own action moves on, and the other
    back. The left has the odd states and the right the even ones, counting down to 1 and 2.
    """

    name = "aliased_states"

    length: Annotated[Count, Le(1000)] = 1

    def setup(self) -> None:
        table: dict[int, dict[int, Outcomes]] = {0: {}}
        for onward, pay in enumerate((2.0, 1.0)):
            path = self._path(onward)
            table[0][onward] = [(1.0, path[1], 0.0, False)]
            for before, state, after in zip(path, path[1:], path[2:], strict=False):
                table[state] = {
                    onward: [(1.0, after, 0.0, False)],
                    1 - onward: [(1.0, before, 0.0, False)],
                }
            table[path[-1]] = {a: [(1.0, path[-1], pay * (a == onward), True)] for a in (0, 1)}
        self.tabulate(table, start=[1.0] + [0.0] * 2 * self.length)

    def _path(self, side: int) -> list[int]:
        return [0, *range(2 * self.length - 1 + side, 0, -2)]

    def draw(self, axes: "Axes", state: Any = None) -> None:
        places = np.tile([0.0, self.length], (2 * self.length + 1, 1))
        for side, x in enumerate((-1.0, 1.0)):
            path = self._path(side)
            places[path[1:]] = [(x, y) for y in reversed(range(self.length))]
            axes.plot(*places[path].T, color="0.6")
        draw_states(axes, places.tolist(), state)
