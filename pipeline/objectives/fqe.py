"""Fitted Q evaluation."""

import functools

import numpy as np

from pipeline.component import Count
from pipeline.errors import UserError
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, flush, fma
from pipeline.objectives import regions
from pipeline.objectives.estimator import GENERATED_STEPS, Estimator

ROWS_PER_PAIR = 25
PROBES = 16
WIDTH = 8
MOST_PAIRS = 2**22


class Fqe(Estimator):
    """The episodic return, by fitted Q evaluation on held-out transitions.

    Q[k + 1](c, a) = mean over the rows in region c with action a of r + discount V[k](c')
    V[k](c) = sum over a of pi(a | c) Q[k](c, a), and 0 after a termination
    return = mean of V[horizon] over the regions where episodes start

    Regions are the discrete states, or else about `regions` boxes; they owe nothing to the
    learner's features. pi(a | c) is the policy's mean over up to 16 of the region's observations.
    Where the policy takes an action that has no row, the logged actions stand in; `uncovered` is
    the share of such steps, and `thin` the share spent in boxes that are unusually wide for want
    of rows. `effective_sample_size` is in transitions.
    """

    name = "fqe"
    diagnostics = (
        "effective_sample_size", "uncovered", "thin", "cut_off", "terminations",
        *Estimator.diagnostics
    )  # fmt: skip

    regions: Count | None = None

    def most_regions(self, rows: int) -> int:
        return self.regions or rows // (ROWS_PER_PAIR * self.trial.family.actions) + 1

    def seconds(self) -> float:
        space, count = (
            self.trial.environment.space,
            self.most_regions(self.test_steps or GENERATED_STEPS),
        )
        probes = min(space.states, count * PROBES) if space.discrete else count * PROBES
        return 2e-4 + probes * self.probability_seconds() + 4e-9 * min(probes, count) * self.horizon

    @functools.cached_property
    def model(self) -> "Model":
        rows, environment = self.rows, self.trial.environment
        labels = regions.label(
            rows["observation"], rows["next_observation"], self.most_regions(len(rows)),
            environment.space.discrete,
        )  # fmt: skip
        if (labels.max() + 1) * environment.actions > MOST_PAIRS:
            raise UserError(
                f"fqe has {labels.max() + 1:,} regions x {environment.actions:,} actions; the limit "
                f"is {MOST_PAIRS:,}. Lower its `regions` or `test_steps`"
            )
        return Model(rows, labels, self.firsts, environment.actions)

    def estimate(self, weights: np.ndarray) -> list[dict[str, float]]:
        model, family, found = self.model, self.trial.family, []
        for first in range(0, len(weights), WIDTH):
            policies = [
                model.policy(family.probabilities(policy, model.probes, self.greedy))
                for policy in weights[first : first + WIDTH]
            ]
            found += model.follow(policies, self.horizon, self.discount)
        return found


class Model:
    """The held-out rows, averaged by region and action.

    The recursion is linear, so it is run forwards, on the share of episodes in each region: that
    gives the same return, and also tells where the policy goes.
    """

    def __init__(
        self, rows: np.ndarray, labels: np.ndarray, firsts: np.ndarray, actions: int
    ) -> None:
        from scipy import sparse

        (here, there), size = labels, labels.max() + 1
        pair, going = here * actions + rows["action"], ~rows["terminated"]
        counts = np.bincount(pair, minlength=size * actions)
        self.counts, self.terminations = counts.reshape(size, actions), np.count_nonzero(~going)
        self.logged = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        self.reward = np.bincount(pair, rows["reward"] / counts[pair], len(counts)).reshape(
            size, -1
        )
        self.thin = regions.thin(rows["observation"], here, size)
        self.start = np.bincount(here[firsts], minlength=size) / len(firsts)

        # Edges between regions, sorted by where they lead, and each pair's chance of taking each.
        edges, edge = np.unique((there * size + here)[going], return_inverse=True)
        self.origin = (edges % size).astype(np.uint32)
        self.first_edge = np.searchsorted(edges // size, np.arange(size + 1)).astype(np.uint32)
        chances = (1 / counts[pair[going]], (edge, pair[going]))
        self.chances = sparse.csr_array(chances, shape=(len(edges), len(counts)))

        # Evenly spaced rows of each region stand for it.
        order, totals = np.argsort(here, kind="stable"), self.counts.sum(axis=1)
        marks = (2 * np.arange(PROBES) + 1) * totals[:, None] // (2 * PROBES)
        picked = order[(marks + (totals.cumsum() - totals)[:, None])[totals > 0].ravel()]
        self.probes, probe = np.unique(rows["observation"][picked], axis=0, return_inverse=True)
        shares = (np.full(len(picked), 1 / PROBES), (here[picked], probe))
        self.average = sparse.csr_array(shares, shape=(size, len(self.probes)))

    def policy(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From those at the probes: (regions, actions) over logged actions, and what was moved."""
        pi = np.where(self.counts > 0, self.average @ probabilities, 0)
        moved = np.maximum(1 - pi.sum(axis=1), 0)
        return pi + moved[:, None] * self.logged, moved

    def follow(
        self, policies: list[tuple[np.ndarray, np.ndarray]], horizon: int, discount: float
    ) -> list[dict[str, float]]:
        flow, found = Rows(len(self.origin), WIDTH), []
        now, later, visits = (Rows(len(self.start), WIDTH) for _ in range(3))
        for lane, (pi, _) in enumerate(policies):
            flow.array[:, lane], now.array[:, lane] = self.chances @ pi.ravel(), self.start
        _spread(self.first_edge, self.origin, flow, horizon, discount, now, later, visits)
        for lane, (pi, moved) in enumerate(policies):
            time = visits.array[:, lane].copy()
            taken = time[:, None] * pi
            squares = (taken**2 / np.maximum(self.counts, 1)).sum()
            found.append(
                {
                    "return": (taken * self.reward).sum(),
                    "effective_sample_size": taken.sum() ** 2 / squares,
                    "uncovered": (time * moved).sum() / time.sum(),
                    "thin": (time * self.thin).sum() / time.sum(),
                    "cut_off": now.array[:, lane].copy().sum(),
                    "terminations": self.terminations,
                }
            )
        return found


@kernel
def _spread(
    first_edge: np.ndarray,
    origin: np.ndarray,
    flow: Rows,
    horizon: int,
    discount: float,
    now: Rows,
    later: Rows,
    visits: Rows,
) -> None:
    """Move the shares in `now` on by `horizon` steps, and sum them, discounted, in `visits`."""
    worth = 1.0
    for _ in range(horizon):
        for region in range(len(first_edge) - 1):
            visits[region] = fma(worth, now[region], visits[region])
            arriving = 0.0
            for edge in range(first_edge[region], first_edge[region + 1]):
                arriving = fma(flow[edge], now[origin[edge]], arriving)
            later[region] = flush(arriving, 1e-18)
        alive = 0.0
        for region in range(len(first_edge) - 1):
            now[region] = later[region]
            alive += later[region]
        if not any_lane(alive > 0.0):
            return
        worth *= discount
