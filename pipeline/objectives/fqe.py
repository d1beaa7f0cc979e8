"""Fitted Q evaluation."""

from typing import Any

import numpy as np

from pipeline.component import Count
from pipeline.experience.behaviours.base import of_taken
from pipeline.objectives import overlap
from pipeline.objectives.estimator import Columns, Estimator, HeldOut, columns
from pipeline.objectives.region_model import WIDTH, RegionModel, default_regions
from pipeline.objectives.regions import PROBES

COARSER = 8
MOST_UNCOVERED = 0.5
STRETCHES = 40
CHECKED_ROWS = 4096


class Fqe(Estimator):
    """The episodic return, by fitted Q evaluation on held-out transitions.

    Q[k + 1](c, a) = mean over the rows in region c with action a of r + discount V[k](c')
    V[k](c) = sum over a of pi(a | c) Q[k](c, a), and 0 after a termination
    return = mean of V[horizon] over the regions where episodes start

    The recursion is linear, so it is run forwards, on the share of episodes in each region: that
    gives the same return, and also tells where the policy goes.

    Regions are the discrete states, or else about `regions` `boxes`; they owe nothing to the
    learner's features. pi(a | c) is the policy's mean over up to 16 of the region's observations.
    `coarsening` is how far the estimate moves with an eighth as many boxes. Where the policy takes
    an action that has no row, the logged actions stand in; `uncovered` is the share of such steps,
    and over a half withholds the estimate. `thin` is the share spent in boxes that are unusually
    wide for want of rows, and `unfinished` the share of episodes that reach a state without rows.
    `effective_sample_size` is in transitions, and `dimensions` counts those that boxes divide.
    """

    name = "fqe"
    diagnostics = (
        "effective_sample_size", "uncovered", "unfinished", "thin", "coarsening", "cut_off",
        "terminations", "boxes", "dimensions", *Estimator.diagnostics
    )  # fmt: skip

    regions: Count | None = None

    def most_regions(self, rows: int) -> int:
        return self.regions or default_regions(rows, self.trial.family.actions)

    def fit_seconds(self, rows: int) -> float:
        space, count = self.trial.environment.space, self.most_regions(rows)
        probes = min(space.states, count * PROBES) if space.discrete else count * PROBES
        return 2e-4 + probes * self.probability_seconds() + 4e-9 * min(probes, count) * self.horizon

    def units(self) -> np.ndarray:
        """A few long episodes are resampled in stretches, as only their starts tie them together."""
        rows, firsts = self.held
        if 2 * len(firsts) >= STRETCHES or len(rows) < 2 * STRETCHES:
            return super().units()
        stretch = np.arange(len(rows)) * STRETCHES // len(rows)
        stretch[firsts] = -1
        return stretch

    def prepare(self, held: HeldOut) -> Any:
        return self.models(held)

    def models(self, held: HeldOut) -> list[RegionModel]:
        """The model and, of all held-out rows in boxes, a coarser one."""
        environment, most = self.trial.environment, self.most_regions(len(held.rows))
        given = environment.space.discrete, environment.actions
        models = [RegionModel(held, most, *given)]
        if held is self.held and not models[0].exact:
            models.append(RegionModel(held, -(-most // COARSER), *given))
        return models

    def estimate(self, prepared: Any, weights: np.ndarray) -> Columns:
        blocks = np.split(weights, range(WIDTH, len(weights), WIDTH))
        found = [
            columns([row for block in blocks for row in self.follow(model, block)])
            for model in prepared
        ]
        own = {"coarsening": abs(found[0]["return"] - found[-1]["return"])}
        if prepared[0].dimensions and len(prepared[0].labels[0]) == len(self.held.rows):
            own["beyond_support"] = np.maximum(found[0]["beyond_support"], self.shortfalls(weights))
        return found[0] | own

    def shortfalls(self, weights: np.ndarray) -> list[float]:
        """A box may hold every action although no observation in it does. Ratios show that."""
        rows, family = self.held.rows, self.trial.family
        rows = rows[:: -(-len(rows) // CHECKED_ROWS)]
        logged = rows["behaviour_probability"]
        if not (logged > 1 / family.actions + 1e-9).any():  # unknown, or uniform
            return [0.0] * len(weights)
        taken = rows["observation"], rows["action"], family.distribution()
        return [overlap.shortfall(of_taken(self.table(one), *taken) / logged) for one in weights]

    def supported(self, found: Columns) -> np.ndarray:
        return found["uncovered"] <= MOST_UNCOVERED

    def follow(self, model: RegionModel, weights: np.ndarray) -> list[dict[str, float]]:
        found = []
        policies = [model.policy(self.table(one)(model.probes)) for one in weights]
        visits, left = model.visits([pi for pi, *_ in policies], self.horizon, self.discount)
        for (pi, moved, missing), time, alive in zip(policies, visits, left, strict=True):
            taken = time[:, None] * pi
            squares = (taken**2 / np.maximum(model.counts, 1)).sum()
            found.append(
                {
                    "return": (taken * model.reward).sum(),
                    "effective_sample_size": taken.sum() ** 2 / squares,
                    "uncovered": (time * moved).sum() / time.sum(),
                    "unfinished": time[~model.counts.any(axis=1)].sum(),
                    "beyond_support": min((time * missing).sum(), 1),
                    "dimensions": model.dimensions,
                    "thin": (time * model.thin).sum() / time.sum(),
                    "cut_off": alive.sum(),
                    "terminations": model.terminations,
                    "boxes": 0 if model.exact else len(model.counts) - 1,
                }
            )
        return found
