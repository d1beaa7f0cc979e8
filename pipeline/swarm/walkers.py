"""The rules by which walkers are scored and copied."""

import math

import numpy as np
from numpy.typing import DTypeLike

from pipeline.experience.distances.base import Distance
from pipeline.kernels.compiled import Struct, compiled
from pipeline.swarm.simulator import Moves, move_dtype
from pipeline.swarm.tree import ROOT, WON, Tree


@compiled
def relativize(values: np.ndarray, out: np.ndarray) -> bool:
    """With z = (x - mean) / std: 1 + ln(1 + z) for z > 0, else exp(z). All ones if std is 0.

    Returns whether the values are finite.
    """
    # Measured from the first value, equal values have a deviation of exactly 0.
    count, mean, variance = len(values), 0.0, 0.0
    for i in range(count):
        mean += values[i] - values[0]
    mean /= count
    for i in range(count):
        variance += (values[i] - values[0] - mean) ** 2
    deviation = math.sqrt(variance / count)
    for i in range(count):
        z = (values[i] - values[0] - mean) / deviation if deviation > 0 else 0.0
        out[i] = 1 + math.log1p(z) if z > 0 else math.exp(z)
    return math.isfinite(deviation)


class Walkers(Struct):
    """The swarm's walkers as arrays: for each, its `node` of the tree and its `observation`."""

    def __init__(
        self,
        count: int,
        dimensions: int,
        metric: Distance,
        reward_scale: float,
        distance_scale: float,
        action: DTypeLike = "<i8",
    ) -> None:
        self.count, self.metric = count, metric
        self.reward_scale, self.distance_scale = reward_scale, distance_scale
        self.moves = Moves(np.zeros(count, move_dtype(dimensions, np.dtype(action))))
        self.observation, self.copies = self.moves.observation, np.zeros((count, dimensions))
        self.node, self.next_node, self.living = np.full((3, count), ROOT)
        self.reward, self.distance, self.virtual_reward, self.novelty = np.zeros((4, count))

    def list_living(self, tree: Tree) -> int:
        """Write the living walkers' numbers at the start of `living`, and return how many."""
        count = 0
        for walker in range(self.count):
            self.living[count] = walker
            count += tree.fate[self.node[walker]] <= WON
        return count

    def score(self, tree: Tree, rng: np.random.Generator) -> bool:
        """V = rel(R)^reward_scale rel(d)^distance_scale, with d to a random other walker.

        Returns whether all rewards and distances are finite.
        """
        for walker in range(self.count):
            other = (walker + 1 + int(rng.random() * (self.count - 1))) % self.count
            seen = self.observation
            self.distance[walker] = self.metric.between(seen[walker], seen[other])
            self.reward[walker] = tree.total[self.node[walker]]
        finite = relativize(self.reward, self.virtual_reward)
        finite &= relativize(self.distance, self.novelty)
        for walker in range(self.count):
            self.virtual_reward[walker] **= self.reward_scale
            self.virtual_reward[walker] *= self.novelty[walker] ** self.distance_scale
        return finite

    def clone(self, tree: Tree, rng: np.random.Generator, free: int) -> int:
        """Each of the first `free` walkers draws a living companion k, and becomes its copy if
        (V_k - V) / V exceeds a uniform draw. The dead always do. Returns how many did.
        """
        living, cloned, value = self.list_living(tree), 0, self.virtual_reward
        for walker in range(free):
            k = self.living[int(rng.random() * living)]
            envious = value[k] - value[walker] > rng.random() * value[walker]
            self.next_node[walker] = -1
            if envious or tree.fate[self.node[walker]] > WON:
                self.next_node[walker] = tree.hold(self.node[k])
                copy(self.observation[k], self.copies[walker])
                cloned += 1
        for walker in range(free):
            if self.next_node[walker] >= 0:
                tree.release(self.node[walker])
                self.node[walker] = self.next_node[walker]
                copy(self.copies[walker], self.observation[walker])
        return cloned

    def place(self, tree: Tree, walker: int, node: int) -> None:
        tree.hold(node)
        tree.release(self.node[walker])
        self.node[walker] = node


@compiled
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for d in range(len(source)):
        target[d] = source[d]
