"""Moves walkers through an environment, from one saved state to the next."""

from typing import Any, Literal

import numpy as np

from pipeline.core import limits
from pipeline.environments.base import Environment
from pipeline.environments.stepped_object import SEEDS
from pipeline.environments.stepping import Result, Stepper
from pipeline.errors import UserError
from pipeline.experience.transitions import Transitions, put_action
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct, kernel
from pipeline.kernels.lanes import Rows
from pipeline.swarm.proposals import proposal_for
from pipeline.swarm.saveable import Saveable
from pipeline.swarm.tree import CUT_OFF, DEAD, MOVING, ROOT, WON, Tree

Endings = Literal["auto", "win", "lose"]
"""What a step that terminates does. With `auto`, the environment's `wins` tells."""


def move_dtype(dimensions: int, action: np.dtype) -> np.dtype:
    whole = [(name, "i8") for name in ("origin", "target", "repeats", "depth", "fate")]
    real = [("draw", "f8", action.shape or (1,)), ("observation", "f8", (dimensions,))]
    return np.dtype([*whole, ("action", action), ("total", "f8"), *real])


class Moves(Struct):
    """Each walker's move in this epoch, as columns of an array that can be sent to a worker.

    Given: the nodes `origin` and `target`, `repeats` (0 to stay), and the `draw` that picks the
    action. `depth` and `total` go from the origin's to the target's. The rest are results.
    """

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.origin, self.target, self.repeats = array["origin"], array["target"], array["repeats"]
        self.draw, self.depth, self.total = array["draw"], array["depth"], array["total"]
        self.action, self.fate = array["action"], array["fate"]
        self.observation = array["observation"]


class Simulator(Struct):
    """For an environment with an explicit state. Each node's state is kept in `states`.

    A step's randomness depends only on the episode's seed and the step's number, as if the
    environment's generator were part of its state. So every branch is a true episode of that seed.
    """

    def __init__(self, environment: Environment, endings: Endings) -> None:
        self.environment, self.asks, self.wins = environment, endings == "auto", endings == "win"
        self.stepper = Stepper(environment, np.random.default_rng(0))
        self.proposal = proposal_for(environment)
        self.states = Rows(1, 1, environment.state_size)
        self.noise = Rows(0, 1, environment.noise_size)
        self.seed, self.drawn = -1, np.zeros(1, np.int64)
        self.first_observation = np.zeros(environment.space.dimensions)

    def begin(self, seed: int) -> bool:
        """Start an episode at the root. Returns whether any action is allowed there."""
        self.seed, self.stepper.rng, self.drawn[0] = seed, np.random.default_rng(seed), 0
        return _begin(self)

    def reserve(self, nodes: int, steps: int) -> None:
        """Make room for this many nodes, in episodes of this length."""
        self.states, self.noise = _at_least(self.states, nodes), _at_least(self.noise, steps)

    def start(self) -> None:
        self.stepper.state[0] = self.environment.start(self.stepper.rng)

    def save(self, node: int) -> None:
        self.states[node] = self.stepper.state[0]

    def load(self, node: int) -> None:
        self.stepper.state[0] = self.states[node]

    def step(self, action: Any, depth: int) -> Result:
        while self.drawn[0] <= depth:
            self.noise[self.drawn[0]] = self.environment.noise(self.stepper.rng)
            self.drawn[0] += 1
        self.stepper.elapsed[0] = depth
        return self.stepper.step_with(action, self.noise[depth])

    def move(self, moves: Moves) -> None:
        for walker in range(len(moves.origin)):
            if moves.repeats[walker]:
                self.move_one(moves, walker)

    def move_one(self, moves: Moves, walker: int) -> None:
        environment, stepper, proposal = self.environment, self.stepper, self.proposal
        self.load(moves.origin[walker])
        action, fate = proposal.pick(stepper.state[0], moves.draw[walker]), MOVING
        for _ in range(moves.repeats[walker]):
            reward, terminated, truncated = self.step(action, moves.depth[walker])
            # Each path would have a running scale of its own, so paths are compared without it.
            moves.total[walker] += environment.unscaled_reward(reward)
            moves.depth[walker] += 1
            if terminated:
                won = environment.wins(stepper.state[0], reward) if self.asks else self.wins
                fate = WON if won else DEAD
            elif truncated:
                fate = CUT_OFF
            if fate != MOVING or not proposal.allows(stepper.state[0], action):
                break
        put_action(moves.action, walker, action)
        moves.fate[walker] = (
            DEAD if fate == MOVING and not proposal.count(stepper.state[0]) else fate
        )
        for d in range(len(stepper.next_observation)):
            moves.observation[walker, d] = stepper.next_observation[d]
        self.save(moves.target[walker])


class ObjectSimulator(Simulator):
    """The simulator of a Gymnasium object. Each node's state is kept in `saved`."""

    def __init__(self, environment: Saveable, endings: Endings) -> None:
        super().__init__(environment, endings)
        saved: dict[int, Any] = {}

        def save(node: int) -> int:
            saved[node] = environment.save()
            try:
                limits.check(
                    "bytes in copies of an environment", len(saved) * environment.copy_bytes
                )
            except UserError as error:
                raise UserError(
                    f"swarm: {error}. Make the large arrays of {environment.id} read-only, so that "
                    "copies share them, or give it clone_state() and restore_state(state)"
                ) from None
            return 0

        def load(node: int) -> int:
            environment.load(saved[node])
            return 0

        self.saved, self.saver, self.loader = saved, Callback(save), Callback(load)

    def begin(self, seed: int) -> bool:
        self.environment.renew()
        return super().begin(seed % SEEDS)

    def start(self) -> None:
        self.environment.enter((float(self.seed),), True)

    def save(self, node: int) -> None:
        self.saver.call(node)

    def load(self, node: int) -> None:
        self.loader.call(node)

    def step(self, action: Any, depth: int) -> Result:
        self.stepper.elapsed[0] = depth
        return self.stepper.step(action)


def _at_least(rows: Rows, count: int) -> Rows:
    if rows.count >= count:
        return rows
    larger = Rows(max(count, 2 * rows.count), 1, rows.fields)
    larger.array[:, : rows.count] = rows.array
    return larger


@kernel
def _begin(simulator: Simulator) -> bool:
    simulator.start()
    simulator.save(ROOT)
    simulator.stepper.observe(False)
    for d in range(len(simulator.first_observation)):
        simulator.first_observation[d] = simulator.stepper.next_observation[d]
    return simulator.proposal.count(simulator.stepper.state[0]) > 0


@kernel
def resimulate(
    simulator: Simulator, tree: Tree, nodes: np.ndarray, ends: np.ndarray, rows: Transitions,
    paid: np.ndarray,
) -> bool:  # fmt: skip
    """Play the nodes again, parents first, into the rows that come before `ends[node]`.

    `paid` gets each row's reward from beneath any running scale. Returns whether each node came
    to the reward that the search had found.
    """
    stepper, last = simulator.stepper, -1
    for index in range(len(nodes)):
        node: int = nodes[index]
        parent: int = tree.parent[node]
        if parent != last:
            simulator.load(parent)
        action = simulator.proposal.recall(tree.action, node)
        total, last = tree.total[parent], node
        before = ends[parent] - 1
        for depth in range(tree.depth[parent], tree.depth[node]):
            t = ends[node] - (tree.depth[node] - depth)
            for d in range(len(stepper.observation)):
                seen = rows.next_observation[before, d] if depth else simulator.first_observation[d]
                stepper.observation[d] = seen
            rows.put(t, stepper, action, np.nan, simulator.step(action, depth))
            paid[t] = stepper.environment.unscaled_reward(rows.reward[t])
            total, before = total + paid[t], t
        if total != tree.total[node]:
            return False
    return True


@kernel
def first_departure(stepper: Stepper, seed: float, rows: Transitions) -> int:
    """The first row that a Python environment does not give again from this seed, or -1."""
    stepper.environment.enter((seed,), True)
    for t in range(len(rows.action)):
        reward, terminated, _ = stepper.step(rows.action[t])
        same = reward == rows.reward[t] and terminated == rows.terminated[t]
        for d in range(len(stepper.next_observation)):
            same &= stepper.next_observation[d] == rows.next_observation[t, d]
        if not same:
            return t
    return -1
