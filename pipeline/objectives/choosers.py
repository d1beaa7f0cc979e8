"""Ways to draw a pool's actions from stored policies."""

import numpy as np

from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment, State
from pipeline.kernels.bounds import check_index
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct, is_interpreted
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import floor, fma, where
from pipeline.objectives.pool import WIDTH, Draws, Pool
from pipeline.policies.family import Family
from pipeline.policies.linear import LinearFamily, LinearPolicy, sample

TABLE_BYTES = 2**25
INDEX_IN_BITS = 2.0**52
"""Adding this to a whole number leaves it in the float's low bits."""


class Chooser(Struct):
    """Acts for up to `width` of the policies that it was last given."""

    width = 1

    def give(self, weights: np.ndarray) -> None:
        self.weights = np.ascontiguousarray(weights).view()
        self.weights.flags.writeable = False  # one type for compiled code, wherever they lie

    def select(self, first: int, count: int) -> None:
        raise NotImplementedError

    def act(self, pool: Pool, live: int, draws: Draws, t: int) -> None:
        """Set the action and the noise of every live slot."""
        self.consult(pool, live)
        for slot in range(live):
            draw = t * draws.episodes + pool.episode[slot]
            pool.action[0, slot] = self.choose(pool, slot, draws.uniform[draw])
            pool.noise[0, slot] = draws.noise[draw]

    def locate(self, pool: Pool, row: int, state: State) -> None:
        """Take note of a row's new states, in lanes."""

    def consult(self, pool: Pool, live: int) -> None:
        """What is better done for all slots at once, before they choose."""

    def choose(self, pool: Pool, slot: int, uniform: float) -> float:
        raise NotImplementedError


class DirectChooser(Chooser):
    """Works out a linear policy's probabilities at every step."""

    def __init__(self, policy: LinearPolicy) -> None:
        self.policy = policy

    def select(self, first: int, count: int) -> None:
        for lane in range(count):
            self.policy.weights.load(lane, self.weights[first + lane])
        self.prepare()

    def prepare(self) -> None:
        pass

    def choose(self, pool: Pool, slot: int, uniform: float) -> float:
        self.policy.at(pool.environment.observe(pool.state[0, slot]))
        return sample(self.policy.pi, self.policy.actions, uniform)


class TableChooser(DirectChooser):
    """Works them out once for every cell of the features. It chooses alike, bit for bit."""

    width = WIDTH

    def __init__(self, policy: LinearPolicy) -> None:
        super().__init__(policy)
        self.table = Rows(policy.features.cells * (policy.actions - 1), self.width)
        self.checks_cells = Constant(is_users(type(policy.features)))

    def prepare(self) -> None:
        policy = self.policy
        for cell in range(policy.features.cells):
            policy.features.encode_cell(cell, policy.x)
            policy.at_x()
            below = 0.0
            for action in range(policy.actions - 1):
                below += policy.pi[action]
                self.table[cell * (policy.actions - 1) + action] = below

    def locate(self, pool: Pool, row: int, state: State) -> None:
        cell = self.policy.features.cell(pool.environment.observe(state))
        lane = pool.policy[row] + INDEX_IN_BITS
        pool.place[row] = fma(cell, (self.policy.actions - 1) * self.width, lane)

    def choose(self, pool: Pool, slot: int, uniform: float) -> float:
        if self.checks_cells:
            stride = max(self.policy.actions - 1, 1) * self.width
            cell = floor((pool.place[0, slot] - INDEX_IN_BITS) / stride)
            check_index(int(cell), self.policy.features.cells)
        # All in floats: moving between float and integer registers would take most of the time.
        first, chosen = np.uint32(pool.place_bits[slot]), 0.0
        for action in range(self.policy.actions - 1):
            chosen += where(uniform >= self.table[action, first], 1.0, 0.0)
        return chosen


class AskingChooser(Chooser):
    """Asks any family of policies in Python, once a step for all episodes together."""

    def __init__(self, family: Family, greedy: bool, dimensions: int, episodes: int) -> None:
        self.family, self.greedy, self.actions = family, greedy, family.actions
        self.observations = np.zeros((episodes, dimensions))
        self.answers, self.pi = np.zeros((episodes, self.actions)), Rows(self.actions, 1)
        self.selected = np.zeros(1, np.int64)
        self.ask = Callback(self._answer)

    def _answer(self, _: int) -> int:
        # Finished episodes are asked about too, so that a compiled net sees one shape only.
        weights = self.weights[self.selected[0]]
        self.answers[:] = self.family.probabilities(weights, self.observations, self.greedy)
        return 0

    def select(self, first: int, count: int) -> None:
        self.selected[0] = first

    def consult(self, pool: Pool, live: int) -> None:
        for slot in range(live):
            seen = pool.environment.observe(pool.state[0, slot])
            for d in range(self.observations.shape[1]):
                self.observations[pool.episode[slot], d] = seen[d]
        self.ask.call(0)

    def choose(self, pool: Pool, slot: int, uniform: float) -> float:
        for action in range(self.actions):
            self.pi[action] = self.answers[pool.episode[slot], action]
        return sample(self.pi, self.actions, uniform)


def tabulates(family: Family, environment: Environment, steps: int) -> bool:
    """Whether a table is cheaper than about `steps` steps of each policy, and fits."""
    if not isinstance(family, LinearFamily) or not environment.explicit_state or is_interpreted():
        return False
    return 0 < family.features.cells <= min(4 * steps, TABLE_BYTES // (8 * WIDTH * family.actions))


def machinery(
    family: Family, greedy: bool, environment: Environment, episodes: int, table: bool
) -> tuple[Chooser, Pool]:
    """For this many episodes of each policy at a time."""
    pool = Pool(environment, episodes * (WIDTH if table else 1))
    if not isinstance(family, LinearFamily):
        return AskingChooser(family, greedy, environment.space.dimensions, episodes), pool
    if table:
        return TableChooser(family.policy(WIDTH, greedy)), pool
    return DirectChooser(family.policy(1, greedy)), pool
