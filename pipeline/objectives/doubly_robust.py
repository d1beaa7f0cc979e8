"""Weighted doubly robust estimation (Thomas and Brunskill, 2016), as a j-step return."""

from typing import NamedTuple

import numpy as np

from pipeline.objectives import importance
from pipeline.objectives.estimator import Columns, HeldOut
from pipeline.objectives.fqe import Fqe
from pipeline.objectives.region_model import RegionModel

FEWEST_EPISODES = 30


class Fitted(NamedTuple):
    models: list[RegionModel]
    steps: importance.Steps
    rows: np.ndarray
    """In the order of `steps`."""


class DoublyRobust(Fqe):
    """The episodic return as `fqe` predicts it, corrected by importance sampling.

    V[t](s) = sum over a of pi(a | s) Q[t](s, a), with fqe's Q for the steps that remain after t
    delta[i, t] = r[i, t] + discount V[t + 1](s[i, t + 1]) - Q[t](s[i, t], a[i, t])
    return = mean over i of V[0](s[i, 0]) + `weighted_is` with delta in the place of r, for t < j

    j is `corrected_steps`: how long the importance weights rest on 30 effective episodes or more.
    Up to there, the estimate is right if either the probabilities or the model are; after it, the
    model alone counts. The other diagnostics are those of `fqe`, but `dimensions` is 0 if every
    step is corrected.
    """

    name = "doubly_robust"
    diagnostics = ("corrected_steps", *Fqe.diagnostics)
    needs_behaviour_probability = True

    def fit_seconds(self, rows: int) -> float:
        return 5 * super().fit_seconds(rows) + 2 * rows * self.probability_seconds()

    def prepare(self, held: HeldOut) -> Fitted:
        steps = importance.by_step(held, self.horizon)
        return Fitted(self.models(held), steps, held.rows[steps.order])

    def estimate(self, prepared: Fitted, weights: np.ndarray) -> Columns:
        found = super().estimate(prepared.models[:1], weights)
        values, counts, complete = [], [], []
        for policy in weights:
            ratios = importance.ratios(
                prepared.steps, self.table(policy), self.trial.family.distribution()
            )
            _, sizes, cut_off = importance.weigh(prepared.steps, ratios, prepared.steps.reward, 1.0)
            counts.append(count := int(np.argmin(np.r_[sizes, 0] >= FEWEST_EPISODES)))
            complete.append(count == self.horizon or (count == len(sizes) and not cut_off))
            values.append(
                [self.corrected(prepared, m, policy, ratios, count) for m in prepared.models]
            )
        fine, coarse = np.array(values).T[[0, -1]]
        own = {
            "return": fine,
            "coarsening": abs(fine - coarse),
            "corrected_steps": np.array(counts),
            "dimensions": np.where(complete, 0, found["dimensions"]),
        }
        return found | own

    def corrected(
        self, fitted: Fitted, model: RegionModel, policy: np.ndarray, ratios: np.ndarray, count: int
    ) -> float:
        """From the last corrected step backwards, as each Q[t] follows from the next."""
        steps, table = fitted.steps, self.table(policy)
        pi, *_ = model.policy(table(model.probes))
        q = model.action_values(pi, self.horizon - count, self.discount)
        firsts, delta = np.r_[0, steps.running.cumsum()], np.zeros(len(ratios))

        def values(observations: np.ndarray, regions: np.ndarray) -> np.ndarray:
            return (table(observations) * q[regions]).sum(axis=1)

        for t in reversed(range(count)):
            rows = fitted.rows[span := slice(firsts[t], firsts[t + 1])]
            here, there = model.labels[:, steps.order[span]]
            unknown = np.isnan(rows["next_observation"][:, 0])
            onward = values(np.nan_to_num(rows["next_observation"]), there) * ~rows["terminated"]
            q = model.backed_up((pi * q).sum(axis=1), self.discount)
            error = rows["reward"] + self.discount * onward - q[here, rows["action"]]
            delta[span] = np.where(unknown, 0, error)
        starts = slice(steps.running[0])
        start = values(fitted.rows["observation"][starts], model.labels[0, steps.order[starts]])
        return start.mean() + importance.weigh(steps, ratios, delta, self.discount).value
