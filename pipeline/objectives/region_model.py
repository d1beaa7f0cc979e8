"""Held-out rows as a finite Markov decision process over regions of observations."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, flush, fma
from pipeline.objectives import overlap, regions
from pipeline.objectives.estimator import HeldOut
from pipeline.objectives.regions import MOST_PAIRS, ROWS_PER_PAIR

WIDTH = 8


def default_regions(rows: int, actions: int) -> int:
    return rows // (ROWS_PER_PAIR * actions) + 1


class Edges(NamedTuple):
    """Between regions, sorted by their `head`."""

    first: np.ndarray
    """For each region, the first edge that has it as its head, and then the number of edges."""
    tail: np.ndarray
    probabilities: Any
    """Sparse (edges, regions x actions): how often each pair moves along each edge."""


class RegionModel:
    """The rows, averaged by region and action. The last region stands for where no row tells."""

    def __init__(self, held: HeldOut, most: int, discrete: bool, actions: int) -> None:
        from scipy import sparse

        rows, seen = held.rows, held.rows["observation"]
        unknown = np.isnan(rows["next_observation"][:, 0])
        reached = np.where(unknown[:, None], seen, rows["next_observation"])
        labels, self.exact = regions.label(seen, reached, most, discrete)
        labels = labels.reshape(2, -1)
        (here, there), size = labels, labels.max() + 2
        if size * actions > MOST_PAIRS:
            raise UserError(
                f"the model has {size:,} regions x {actions:,} actions; the limit is "
                f"{MOST_PAIRS:,}. Lower `regions` or `test_steps`"
            )
        pair, going = here * actions + rows["action"], ~rows["terminated"]
        counts = np.bincount(pair, minlength=size * actions)
        self.counts, self.terminations = counts.reshape(size, actions), np.count_nonzero(~going)
        self.logged = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        self.reward = np.bincount(pair, rows["reward"] / counts[pair], len(counts))
        self.reward = self.reward.reshape(size, actions)
        self.thin = regions.thin(seen, here, size)
        self.start = np.bincount(here[held.firsts], minlength=size) / len(held.firsts)
        self.labels = labels.astype(np.int32)

        # A row whose next observation is unknown moves as the others of its pair do, if any.
        told = np.bincount(pair[going & ~unknown], minlength=len(counts)) > 0
        moving = going & ~(unknown & told[pair])
        goes, moves = (np.bincount(pair[some], minlength=len(counts)) for some in (going, moving))
        pair, here, there = pair[moving], here[moving], np.where(unknown, size - 1, there)[moving]
        edges, edge = np.unique(there * size + here, return_inverse=True)
        shares = (goes[pair] / moves[pair] / counts[pair], (edge, pair))
        moved = sparse.csr_array(shares, shape=(len(edges), len(counts)))
        self.forwards = _edges(edges // size, edges % size, moved, size)
        self.backwards = _edges(edges % size, edges // size, moved, size)
        self.onward = sparse.csr_array((shares[0], (pair, there)), shape=(len(counts), size))

        self.probes, self.average = regions.probes(seen, labels[0], size)
        self.unsupported = overlap.unsupported(rows, labels[0], size, actions)
        self.dimensions = 0 if self.exact else np.count_nonzero(np.ptp(seen, axis=0))

    def policy(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From a policy's probabilities at the probes, those (regions, actions) of logged actions.

        Also, for each region, how much was moved to those from other actions, and how much of that
        lay beyond the behaviour's support.
        """
        mean = self.average @ probabilities
        pi = np.where(self.counts > 0, mean, 0)
        moved = np.maximum(1 - pi.sum(axis=1), 0) * self.counts.any(axis=1)
        return pi + moved[:, None] * self.logged, moved, (mean * self.unsupported).sum(axis=1)

    def visits(self, policies: list[np.ndarray], horizon: int, discount: float) -> np.ndarray:
        """(2, policies, regions): the discounted visits, and the shares left at the horizon."""
        starts = [self.start] * len(policies)
        return _summed(self.forwards, policies, starts, horizon, discount)

    def action_values(self, pi: np.ndarray, steps: int, discount: float) -> np.ndarray:
        """Q (regions, actions) with so many steps to go."""
        if not steps:
            return np.zeros_like(pi)
        paid = [(pi * self.reward).sum(axis=1)]
        v = _summed(self.backwards, [pi], paid, steps - 1, discount)[0, 0]
        return self.backed_up(v, discount)

    def backed_up(self, v: np.ndarray, discount: float) -> np.ndarray:
        """Q from the next step's V. An action without rows is worth what the logged ones are."""
        q = self.reward + discount * (self.onward @ v).reshape(self.counts.shape)
        return np.where(self.counts > 0, q, (self.logged * q).sum(axis=1, keepdims=True))


def _edges(heads: np.ndarray, tails: np.ndarray, probabilities: Any, size: int) -> Edges:
    order = np.argsort(heads, kind="stable")
    first = np.searchsorted(heads[order], np.arange(size + 1))
    return Edges(first.astype(np.uint32), tails[order].astype(np.uint32), probabilities[order])


def _summed(
    edges: Edges,
    policies: list[np.ndarray],
    starts: list[np.ndarray],
    horizon: int,
    discount: float,
) -> np.ndarray:
    """For up to WIDTH policies, each with its matrix M over the edges and its start x:

    the sum over k < horizon of (discount M)^k x, and M^horizon x
    """
    flow = Rows(len(edges.tail), WIDTH)
    now, later, total = (Rows(len(starts[0]), WIDTH) for _ in range(3))
    for lane, (pi, start) in enumerate(zip(policies, starts, strict=True)):
        flow.array[:, lane], now.array[:, lane] = edges.probabilities @ pi.ravel(), start
    _spread(edges.first, edges.tail, flow, horizon, discount, now, later, total)
    return np.array([rows.array.T[: len(policies)] for rows in (total, now)])


@kernel
def _spread(
    first: np.ndarray,
    tail: np.ndarray,
    flow: Rows,
    horizon: int,
    discount: float,
    now: Rows,
    later: Rows,
    total: Rows,
) -> None:
    worth = 1.0
    for _ in range(horizon):
        for region in range(len(first) - 1):
            total[region] = fma(worth, now[region], total[region])
            arriving = 0.0
            for edge in range(first[region], first[region + 1]):
                arriving = fma(flow[edge], now[tail[edge]], arriving)
            later[region] = flush(arriving, 1e-18)
        alive = 0.0
        for region in range(len(first) - 1):
            now[region] = later[region]
            alive = fma(later[region], later[region], alive)
        if not any_lane(alive > 0.0):
            return
        worth *= discount
