"""The history of a search. A walker is a node of it, so to copy a walker is to copy a number."""

import numpy as np
from numpy.typing import DTypeLike

from pipeline.kernels.compiled import Struct

ROOT = 0
MOVING, WON, CUT_OFF, DEAD = range(4)
"""A node's fate. Walkers of the first two kinds are living."""


class Tree(Struct):
    """A node is `action`, taken again and again from `parent` until the episode is `depth` steps long.

    `total` is the reward from the root. `holds` counts the node's children and those who hold it;
    at zero the node is freed, so only live branches take room.
    """

    def __init__(self, action: DTypeLike = "<i8") -> None:
        self.parent, self.holds, self.free = np.zeros((3, 1), np.int64)
        self.depth, self.fate = np.zeros((2, 1), np.int64)
        self.action, self.total = np.zeros(1, action), np.zeros(1)
        self.spare = np.zeros(1, np.int64)
        """How many nodes at the start of `free` are free."""
        self.holds[ROOT] = 1

    @property
    def capacity(self) -> int:
        return len(self.parent)

    @property
    def size(self) -> int:
        return self.capacity - int(self.spare[0])

    def reserve(self, count: int) -> None:
        """Make sure that `count` more nodes fit."""
        spare, before = int(self.spare[0]), self.capacity
        if spare < count:
            extra = max(count, before)
            for name in ("parent", "holds", "free", "action", "depth", "fate", "total"):
                old = getattr(self, name)
                setattr(self, name, np.r_[old, np.zeros((extra, *old.shape[1:]), old.dtype)])
            self.free[spare : spare + extra] = np.arange(before, before + extra)[::-1]
            self.spare[0] += extra

    def add(self, parent: int) -> int:
        """Add a child. Nodes are reference counted; the caller's reference moves to the child."""
        self.spare[0] -= 1
        node = self.free[self.spare[0]]
        self.parent[node], self.holds[node] = parent, 1
        return node

    def hold(self, node: int) -> int:
        self.holds[node] += 1
        return node

    def release(self, node: int) -> None:
        self.holds[node] -= 1
        while self.holds[node] == 0:
            self.free[self.spare[0]] = node
            self.spare[0] += 1
            node = self.parent[node]
            self.holds[node] -= 1

    def climb(self, node: int, depth: int) -> tuple[int, int]:
        """The nearest ancestor no deeper than `depth`, or the root; and how many nodes up it is."""
        node, count = self.parent[node], 1
        while node != ROOT and self.depth[node] > depth:
            node, count = self.parent[node], count + 1
        return node, count

    def beats(self, node: int, other: int) -> bool:
        """Whether a node is better. A win beats all, since a costly goal has less reward than the root."""
        won, other_won = self.fate[node] == WON, self.fate[other] == WON
        return self.total[node] > self.total[other] if won == other_won else won

    def path(self, node: int) -> np.ndarray:
        """The nodes from the root, which is left out, down to this one."""
        nodes, parent = [], self.parent.tolist()
        while node != ROOT:
            nodes.append(node)
            node = parent[node]
        return np.array(nodes[::-1], np.int64)

    def steps(self, nodes: np.ndarray) -> np.ndarray:
        """How often each node's action was taken."""
        return self.depth[nodes] - self.depth[self.parent[nodes]]

    def nodes(self) -> np.ndarray:
        """All nodes but the root, parents before children."""
        live = np.flatnonzero(self.holds)[1:]
        return live[np.argsort(self.depth[live], kind="stable")]

    def leaves(self) -> np.ndarray:
        """The leaves, best first: wins, then those alive, by reward and then by depth."""
        nodes = self.nodes()
        leaves = np.setdiff1d(nodes, self.parent[nodes])
        fate = self.fate[leaves]
        order = -self.depth[leaves], -self.total[leaves], fate == DEAD, fate != WON
        return leaves[np.lexsort(order)]
