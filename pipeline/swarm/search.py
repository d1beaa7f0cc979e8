"""One episode's search by Fractal Monte Carlo.

Departures from the usual form:
- The best is a win, or else has more reward than the root. Where every step costs, there is none
  until a walker wins; otherwise the first step would stay the best, and draw all walkers back.
- The best leaves the last slot once as many walkers have died as there are, with no better one
  found: it may be doomed.
- When all have died, they back up the tree and go on.
"""

import dataclasses

import numpy as np

from pipeline.experience.transitions import put_action
from pipeline.kernels.compiled import Struct, kernel
from pipeline.swarm.proposals import Repeats
from pipeline.swarm.simulator import Simulator
from pipeline.swarm.tree import CUT_OFF, DEAD, MOVING, ROOT, WON, Tree
from pipeline.swarm.walkers import Walkers, copy

EPOCHS, STEPS, BEST, LOSSES, BACK_UPS, FRONTIER, RETREAT, UNDONE, DEEPEST, ENDING = range(10)
"""The entries of `Search.count`."""
ENDINGS = ("searching", "max_epochs", "reward_limit", "steps", "finished", "not finite")
SEARCHING, MAX_EPOCHS, REWARD_LIMIT, ENOUGH_STEPS, FINISHED, NOT_FINITE = range(6)
CURVES = ("best_reward", "mean_reward", "dead", "cloned", "nodes")
SCORES = ("reward", "distance", "virtual_reward")
FIRST_RETREAT = 24
"""In steps."""
MOST_REDONE = 3
"""Epochs that backing up undoes are granted again, up to this many times `max_epochs`."""


@dataclasses.dataclass
class Limits(Struct):
    max_epochs: int
    reward: float
    steps: int
    """A best path this long is all that is wanted."""


class Search(Struct):
    """`snapshot` holds the walkers' scores and observations, as they were in the latest epoch, or
    in the one where the best came to its episode's end; soon after that, all are alike.
    """

    def __init__(
        self, walkers: Walkers, repeats: Repeats, limits: Limits, rng: np.random.Generator
    ) -> None:
        self.walkers, self.repeats, self.limits, self.rng = walkers, repeats, limits, rng
        self.tree, self.count = (
            Tree(walkers.moves.array.dtype["action"]),
            np.zeros(ENDING + 1, np.int64),
        )
        self.best_observation = np.zeros(walkers.observation.shape[1])
        self.snapshot = np.zeros((walkers.count, len(SCORES) + len(self.best_observation)))
        walkers.node[:] = ROOT
        self.tree.holds[ROOT] += walkers.count + 1  # the walkers and the best start here

    def epoch(self, simulator: Simulator, curves: np.ndarray) -> None:
        walkers, tree, count = self.walkers, self.tree, self.count
        unsettled = tree.fate[count[BEST]] == MOVING
        self.move(simulator)
        moving, dead = self.record_best()
        count[EPOCHS] += 1
        count[ENDING] = self.ending(moving, dead)
        going_on = count[ENDING] == SEARCHING
        kept = going_on and moving > 0 and self.keep_best()
        if not walkers.score(tree, self.rng):
            count[ENDING] = NOT_FINITE
        if unsettled:
            self.portray()
        cloned = 0 if going_on else np.nan
        if going_on and moving == 0:
            self.back_up()
        elif going_on:
            cloned = walkers.clone(tree, self.rng, walkers.count - kept)
        highest, total = -np.inf, 0.0
        for reward in walkers.reward:
            highest, total = max(highest, reward), total + reward
        curves[0] = highest if count[BEST] == ROOT else tree.total[count[BEST]]
        curves[1] = total / walkers.count
        curves[2], curves[3] = dead / walkers.count, cloned / walkers.count
        curves[4] = len(tree.parent) - tree.spare[0]

    def move(self, simulator: Simulator) -> None:
        """Each walker that can repeats a random action, and becomes a new node."""
        walkers, moves, tree, count = self.walkers, self.walkers.moves, self.tree, self.count
        for walker in range(walkers.count):
            node, moves.repeats[walker] = walkers.node[walker], 0
            if tree.fate[node] == MOVING:
                moves.origin[walker], moves.target[walker] = node, tree.add(node)
                moves.depth[walker], moves.total[walker] = tree.depth[node], tree.total[node]
                moves.repeats[walker] = self.repeats.draw(self.rng)
                for d in range(moves.draw.shape[1]):
                    moves.draw[walker, d] = self.rng.random()
        simulator.move(moves)
        for walker in range(walkers.count):
            if moves.repeats[walker]:
                node = walkers.node[walker] = moves.target[walker]
                put_action(tree.action, node, moves.action[walker])
                tree.fate[node] = moves.fate[walker]
                tree.depth[node], tree.total[node] = moves.depth[walker], moves.total[walker]
                count[STEPS] += tree.depth[node] - tree.depth[tree.parent[node]]
                count[DEEPEST] = max(count[DEEPEST], tree.depth[node])

    def record_best(self) -> tuple[int, int]:
        """Returns how many walkers are moving, and how many are dead."""
        walkers, tree, count = self.walkers, self.tree, self.count
        moving = dead = 0
        before = count[BEST]
        for walker in range(walkers.count):
            node = walkers.node[walker]
            moving += tree.fate[node] == MOVING
            dead += tree.fate[node] == DEAD
            count[LOSSES] += tree.fate[node] >= CUT_OFF
            if tree.fate[node] != DEAD and tree.beats(node, count[BEST]):
                count[BEST] = node
                copy(walkers.observation[walker], self.best_observation)
        if count[BEST] != before:
            tree.hold(count[BEST])
            tree.release(before)
            count[LOSSES] = 0
        return moving, dead

    def ending(self, moving: int, dead: int) -> int:
        tree, limits, best = self.tree, self.limits, self.count[BEST]
        if best != ROOT and tree.total[best] >= limits.reward:
            return REWARD_LIMIT
        if moving == 0 and (dead < self.walkers.count or tree.fate[best] != MOVING):
            return FINISHED
        if tree.fate[best] == MOVING and tree.depth[best] >= limits.steps:
            return ENOUGH_STEPS
        budget = limits.max_epochs + min(self.count[UNDONE], MOST_REDONE * limits.max_epochs)
        return MAX_EPOCHS if self.count[EPOCHS] >= budget else SEARCHING

    def keep_best(self) -> bool:
        """Copy the best node into the last walker, unless no step can be taken from it."""
        walkers, best = self.walkers, self.count[BEST]
        if best == ROOT or self.tree.fate[best] > WON or self.count[LOSSES] >= walkers.count:
            return False
        walkers.place(self.tree, walkers.count - 1, best)
        copy(self.best_observation, walkers.observation[walkers.count - 1])
        return True

    def back_up(self) -> None:
        """Take each walker back along its own branch: twice as far as last time, if the swarm has
        died near the same step again.
        """
        walkers, tree, count = self.walkers, self.tree, self.count
        frontier = 0
        for node in walkers.node:
            frontier = max(frontier, tree.depth[node])
        near = abs(frontier - count[FRONTIER]) <= FIRST_RETREAT + count[RETREAT] // 4
        stuck = near and count[RETREAT] < count[FRONTIER]
        count[RETREAT] = 2 * count[RETREAT] if stuck else FIRST_RETREAT
        count[FRONTIER] = frontier
        count[BACK_UPS] += 1
        undone = 0
        for walker in range(walkers.count):
            node, epochs = tree.climb(walkers.node[walker], frontier - count[RETREAT])
            walkers.place(tree, walker, node)
            undone = max(undone, epochs)
        count[UNDONE] += undone

    def portray(self) -> None:
        walkers = self.walkers
        for walker in range(walkers.count):
            row = self.snapshot[walker]
            row[0], row[1] = walkers.reward[walker], walkers.distance[walker]
            row[2] = walkers.virtual_reward[walker]
            copy(walkers.observation[walker], row[3:])


@kernel
def advance(search: Search, simulator: Simulator, longest: int, curves: np.ndarray) -> int:
    """Run an epoch for each row of `curves`, while there is room for nodes, and for episodes of
    up to `longest` steps. Returns how many ran.
    """
    count = search.count
    for epoch in range(len(curves)):
        full = search.tree.spare[0] < search.walkers.count
        if count[ENDING] != SEARCHING or full or count[DEEPEST] + search.repeats.high > longest:
            return epoch
        search.epoch(simulator, curves[epoch])
    return len(curves)
