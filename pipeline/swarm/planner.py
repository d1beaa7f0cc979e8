"""The swarm's parameters, and the planner that runs searches and reads their trees as experience."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, cast

import numpy as np
from annotated_types import Ge, Le

from pipeline.component import Count, NonNegative
from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.environments.gymnasium_id import GymnasiumObject
from pipeline.environments.stepping import Stepper
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experience.distances.base import Distance
from pipeline.experience.transitions import UNSCALED_REWARD, Transitions, row_dtype, with_fields
from pipeline.swarm import search as searches
from pipeline.swarm.proposals import Repeats
from pipeline.swarm.saveable import Saveable, check_saveable, is_shareable
from pipeline.swarm.search import BEST, CURVES, DEEPEST, ENDING, EPOCHS, Search
from pipeline.swarm.simulator import (
    Endings,
    ObjectSimulator,
    Simulator,
    first_departure,
    resimulate,
)
from pipeline.swarm.tree import ROOT
from pipeline.swarm.walkers import Walkers
from pipeline.swarm.workers import Workers

NO_END = 2**62
CONFIRMED_BRANCHES = 4
MOVES_PER_CALL = 2**20
"""Compiled code cannot be interrupted, so it returns this often."""
Mode = Literal["best_state", "best_leaf", "branches", "random_nodes"]
"""Which parts of a search's tree become experience."""
MOST_OBSERVED = 10_000_000
"""Walkers x dimensions of an observation."""


class SwarmSettings(Source):
    """All that a `Planner` needs to know of the source that it plans for."""

    walkers: Annotated[int, Ge(2), Le(100_000)] = 50
    max_epochs: Annotated[Count, Le(1_000_000)] = 10_000
    reward_limit: float | None = None
    reward_scale: Annotated[NonNegative, Le(100)] = 1.0
    distance_scale: Annotated[NonNegative, Le(100)] = 1.0
    dt: Any = 1
    mode: Mode = "best_state"
    distance: Distance = cast(Any, "euclidean")
    endings: Endings = "auto"

    def setup(self, environment: Environment) -> None:
        super().setup(environment)
        check_saveable(environment)
        if environment.continuous_actions and type(environment).allows is not Environment.allows:
            raise UserError(
                f"{environment.title} has `allows`, and the swarm can mask only discrete actions"
            )
        if self.walkers * environment.space.dimensions > MOST_OBSERVED:
            raise UserError(
                f"{self.walkers:,} walkers x observations of {environment.space.dimensions:,} "
                f"numbers is past the limit of {MOST_OBSERVED:,}; use fewer walkers, or smaller "
                "observations (on Atari, obs_type: ram)"
            )
        self.repeats = Repeats(self.dt)
        self.distance.setup(environment)


class Planner:
    """Call `begin`, `advance` and `read` for each episode, and `close` at the end."""

    def __init__(self, settings: SwarmSettings) -> None:
        self.settings, environment = settings, settings.environment
        self.walkers = Walkers(
            settings.walkers, environment.space.dimensions, settings.distance,
            settings.reward_scale, settings.distance_scale, environment.action_dtype,
        )  # fmt: skip
        if isinstance(environment, GymnasiumObject):
            self.simulator: Simulator = ObjectSimulator(Saveable.of(environment), settings.endings)
        else:
            self.simulator = Simulator(environment, settings.endings)
        self.workers: Workers | None = None
        self.shares = settings.workers > 1 and is_shareable(environment)

    def begin(self, seed: int, run: int, episode: int, wanted: int = NO_END) -> None:
        """Start a search, of whose experience only the first `wanted` rows will be used."""
        settings, rng = self.settings, stream(seed, run, "swarm", episode)
        if not self.simulator.begin(int(rng.integers(2**52))):
            seed = self.simulator.seed
            raise UserError(f"the action mask allows nothing at the start of episode seed {seed}")
        reward = np.inf if settings.reward_limit is None else settings.reward_limit
        steps = wanted if settings.mode == "best_state" else NO_END
        limits = searches.Limits(settings.max_epochs, reward, steps)
        self.search = Search(self.walkers, settings.repeats, limits, rng)
        self.curves: list[np.ndarray] = []

    @property
    def epochs(self) -> int:
        return int(self.search.count[EPOCHS])

    @property
    def done(self) -> bool:
        return bool(self.search.count[ENDING] != searches.SEARCHING)

    def advance(self, epochs: int = NO_END) -> None:
        """Run this many more epochs, or until the search ends."""
        search, walkers = self.search, self.walkers.count
        while epochs > 0 and not self.done:
            search.tree.reserve(max(2 * walkers, 1024))
            longest = 2 * int(search.count[DEEPEST] + search.repeats.high) + 1024
            self.simulator.reserve(search.tree.capacity, longest)
            most = max(min(MOVES_PER_CALL // int(walkers * search.repeats.mean), 1024), 1)
            curves = np.zeros((min(epochs, most), len(CURVES)))
            ran = searches.advance(search, self._mover(), longest, curves)
            self.curves.append(curves[:ran].copy())
            epochs -= ran
        if search.count[ENDING] == searches.NOT_FINITE:
            finite = np.isfinite(self.walkers.reward).all()
            culprit = f"distance {self.settings.distance.name}" if finite else "the reward"
            raise UserError(f"swarm: {culprit} was not a finite number in epoch {self.epochs}")

    def _mover(self) -> Any:
        count = min(self.settings.workers, self.walkers.count)
        if not self.workers and self.shares and isinstance(self.simulator, ObjectSimulator):
            self.workers = Workers(self.simulator, self.walkers.moves, count, self.settings.endings)
        return self.workers or self.simulator

    def close(self) -> None:
        if self.workers:
            self.workers.close()
        self.workers = None

    @property
    def best(self) -> int:
        """The best node ever; or the best leaf, if nothing has been better than the root."""
        best, tree = int(self.search.count[BEST]), self.search.tree
        return best if best != ROOT or tree.size == 1 else int(tree.leaves()[0])

    def read(self, mode: Mode, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Stretches of consecutive transitions. Each ends as terminated or as truncated."""
        tree = self.search.tree
        if tree.size == 1:  # all walkers have just backed up to the root
            return
        if mode in ("best_state", "best_leaf"):
            nodes = tree.path(self.best if mode == "best_state" else int(tree.leaves()[0]))
            rows = self._resimulate(nodes)[0]
            self._confirm(rows)
            yield end_stretch(rows)
            return
        nodes = tree.nodes()
        rows, ends = self._resimulate(nodes)

        def along(stretch: np.ndarray) -> np.ndarray:
            steps = tree.steps(stretch)
            offsets = np.repeat(ends[stretch] - steps.cumsum(), steps)
            return rows[offsets + np.arange(len(offsets))]

        leaves = tree.leaves()
        for leaf in leaves[:: -(-len(leaves) // CONFIRMED_BRANCHES)]:
            self._confirm(along(tree.path(leaf)))
        for node in leaves if mode == "branches" else rng.permutation(nodes):
            yield end_stretch(along(tree.path(node) if mode == "branches" else np.array([node])))

    def _confirm(self, rows: np.ndarray) -> None:
        """A path from the root must come back in a fresh Python environment, never restored."""
        environment = self.settings.environment
        if not isinstance(environment, GymnasiumObject):
            return
        stepper = Stepper(environment, np.random.default_rng(0))
        t = first_departure(stepper, float(self.simulator.seed), Transitions(rows))
        if t >= 0:
            raise UserError(
                f"swarm: {environment.id} gave another step {t} when the same actions were played "
                f"from seed {self.simulator.seed}; it must follow its seed, and its saved state "
                "must hold all that steps depend on"
            )

    def _resimulate(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes' transitions, and where those of each node end."""
        tree, environment = self.search.tree, self.settings.environment
        ends = np.zeros(tree.capacity, np.int64)
        ends[nodes] = tree.steps(nodes).cumsum()
        rows = np.zeros(ends.max(), row_dtype(environment))
        paid = np.zeros(len(rows))
        if not resimulate(self.simulator, tree, nodes, ends, Transitions(rows), paid):
            raise UserError(
                f"swarm: {getattr(environment, 'id', environment.name)} paid other rewards when "
                "the same actions were played again; its saved state must hold all that steps "
                "depend on"
            )
        if environment.running_statistics:
            rows = with_fields(rows, {UNSCALED_REWARD: paid})
        return rows, ends


def end_stretch(rows: np.ndarray) -> np.ndarray:
    """Mark, in place, that the next row will not follow on from these."""
    rows["truncated"][-1] |= ~rows["terminated"][-1]
    return rows
