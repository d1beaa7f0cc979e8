"""Two ways to draw a pool's actions from linear policies. They choose alike, bit for bit."""

import numpy as np

from pipeline.features.base import Features
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.weights import Weights
from pipeline.objectives.pool import WIDTH, Draws, Pool
from pipeline.policies.linear import LinearPolicy, sample

TABLE_BYTES = 2**25


class Chooser(Struct):
    """Holds up to `width` policies, and works out their probabilities at every step."""

    width = 1

    def __init__(self, kind: type[LinearPolicy], features: Features, actions: int) -> None:
        self.policy = kind(features, Weights(features.size, actions, Rows(1, self.width)), actions)

    def load(self, weights: np.ndarray) -> None:
        """Take policies (at most `width`, actions, features)."""
        for lane in range(len(weights)):
            self.policy.weights.load(lane, weights[lane])
        self.prepare()

    def prepare(self) -> None:
        pass

    def act(self, pool: Pool, live: int, draws: Draws, t: int) -> None:
        """Set the action and the noise of every live slot."""
        self.locate(pool, live)
        for slot in range(live):
            draw = t * draws.episodes + pool.episode[slot]
            pool.action[0, slot] = self.choose(pool, slot, draws.uniform[draw])
            pool.noise[0, slot] = draws.noise[draw]

    def locate(self, pool: Pool, live: int) -> None:
        pass

    def choose(self, pool: Pool, slot: int, uniform: float) -> int:
        self.policy.at(pool.environment.observe(pool.state[0, slot]))
        return sample(self.policy.pi, self.policy.actions, uniform)


class TableChooser(Chooser):
    """Works out each policy's cumulative probabilities once for every cell of the features."""

    width = WIDTH

    def __init__(
        self, kind: type[LinearPolicy], features: Features, actions: int, pool: Pool
    ) -> None:
        super().__init__(kind, features, actions)
        self.table = Rows(features.cells * (actions - 1), self.width)
        self.cell = Rows(pool.total.count, pool.width)

    @classmethod
    def pays(cls, features: Features, actions: int, steps: int) -> bool:
        """Whether a table is cheaper than about `steps` steps of each policy, and fits."""
        return 0 < features.cells <= min(4 * steps, TABLE_BYTES // (8 * cls.width * actions))

    def prepare(self) -> None:
        policy = self.policy
        for cell in range(policy.features.cells):
            policy.features.encode_cell(cell, policy.x)
            policy.at_x()
            below = 0.0
            for action in range(policy.actions - 1):
                below += policy.pi[action]
                self.table[cell * (policy.actions - 1) + action] = below

    def locate(self, pool: Pool, live: int) -> None:
        for row in range(pool.rows(live)):
            self.cell[row] = self.policy.features.cell(pool.environment.observe(pool.state[row]))

    def choose(self, pool: Pool, slot: int, uniform: float) -> int:
        first, chosen = int(self.cell[0, slot]) * (self.policy.actions - 1), 0
        for action in range(self.policy.actions - 1):
            chosen += uniform >= self.table[first + action, pool.policy[slot]]
        return chosen
