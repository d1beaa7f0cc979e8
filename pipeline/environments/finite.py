"""Environments given by a table of transitions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.environments.base import Environment, Outcome, State
from pipeline.errors import UserError
from pipeline.kernels.bounds import check_index
from pipeline.kernels.compiled import compiled
from pipeline.kernels.lanes import Lanes
from pipeline.spaces import Space

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Outcomes = Sequence[tuple[float, int, float, bool]]
"""Probability, next state, reward and terminated, as in Gymnasium's toy-text environments."""


@compiled
def _first_above(thresholds: np.ndarray, draw: float) -> int:
    index = 0
    while draw >= thresholds[index]:
        index += 1
    return index


class FiniteMdp(Environment):
    """A subclass calls `tabulate` in its `setup`. The observation is the state's number.

    To show something else, set `space` after `tabulate`, and write `observe`.
    """

    def tabulate(
        self, table: Mapping[int, Mapping[int, Outcomes]], start: Sequence[float] | np.ndarray
    ) -> None:
        """Define the MDP. This sets `actions` and `space`.

        `table[state][action]` lists the outcomes as (probability, next state, reward, terminated),
        with states and actions numbered from 0. `start` is each state's probability of starting.
        """
        states, self.actions = len(table), len(table[0])
        self.space = Space((0,), (states - 1,), discrete=True, names=("state",))
        most = max(len(outcomes) for row in table.values() for outcomes in row.values())
        entries = np.zeros((4, states, self.actions, most))
        for state, row in table.items():
            for action, outcomes in row.items():
                possible = [outcome for outcome in outcomes if outcome[0] > 0]
                for index in (state, *(outcome[1] for outcome in possible)):
                    check_index(index, states)
                check_index(action, self.actions)
                entries[:, state, action, : len(possible)] = np.array(possible, float).T
        self.probability, self.reward = entries[0], entries[2]
        self.next_state, self.terminal = entries[1].astype(np.int64), entries[3].astype(bool)
        self.top_reward = self.reward[self.probability > 0].max()
        self.start_probability = np.array(start, float)
        check_index(int(np.flatnonzero(self.start_probability).max(initial=-1)), states)
        for state, action in np.argwhere(self.probability.sum(axis=2) == 0):
            raise UserError(f"the table has no outcome for action {action} in state {state}")
        # Dividing by the total makes the last threshold exactly 1, which no draw reaches.
        self.thresholds = (
            self.probability.cumsum(axis=2) / self.probability.cumsum(axis=2)[..., -1:]
        )
        self.start_states = np.flatnonzero(self.start_probability)
        self.start_thresholds = self.start_probability[self.start_states].cumsum()
        self.start_thresholds /= self.start_thresholds[-1]

    def start(self, rng: np.random.Generator) -> State:
        return (float(self.start_states[_first_above(self.start_thresholds, rng.random())]),)

    def noise(self, rng: np.random.Generator) -> tuple[float, ...]:
        return (rng.random(),)

    def step(self, state: State, action: int, noise: tuple[Lanes, ...]) -> Outcome:
        now = int(state[0])
        entry = now, action, _first_above(self.thresholds[now, action], noise[0])
        return (float(self.next_state[entry]),), self.reward[entry], self.terminal[entry]

    def wins(self, state: State, reward: float) -> bool:
        """Where every step costs, as on the cliff, the cheapest ending is the goal."""
        return reward > 0 or reward == self.top_reward


def shows_states(mdp: FiniteMdp) -> bool:
    """Whether an observation is the state's number."""
    return type(mdp).observe is Environment.observe


def observations_of(mdp: FiniteMdp) -> np.ndarray:
    """What is seen in each state: (states, dimensions)."""
    states = np.arange(len(mdp.probability), dtype=np.float64)[:, None]
    if shows_states(mdp):
        return states
    return np.array([mdp.observe(tuple(state)) for state in states], np.float64)


def leads_to(goals: np.ndarray, moves: Any) -> np.ndarray:
    """Which states can reach one of the `goals`, where `moves[s, t]` is above 0 if s can move to t."""
    while (more := goals | (moves @ goals > 0)).sum() > goals.sum():
        goals = more
    return goals


def draw_states(axes: "Axes", places: Sequence[tuple[float, float]], state: State | None) -> None:
    """A numbered disc at each place, with the present state's in colour."""
    for number, (x, y) in enumerate(places):
        here = state is not None and state[0] == number
        axes.plot(x, y, "o", color="C3" if here else "0.85", markersize=30)
        axes.text(x, y, str(number), ha="center", va="center")
    low, high = np.min(places, axis=0) - 0.5, np.max(places, axis=0) + 0.5
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
