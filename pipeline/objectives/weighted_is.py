"""Weighted per-decision importance sampling."""

import functools

import numpy as np

from pipeline.component import ANY_ACTIONS
from pipeline.errors import UserError
from pipeline.objectives import importance, overlap
from pipeline.objectives.base import Trial
from pipeline.objectives.estimator import Columns, Estimator, HeldOut, columns

FEWEST_EPISODES = 2


class WeightedIs(Estimator):
    """The episodic return, by weighted per-decision importance sampling on held-out episodes.

    w[i, t] = product over k <= t of pi(a[i, k] | s[i, k]) / b[i, k]
    return = sum over t of discount^t (sum over i of w[i, t] r[i, t]) / (sum over i of w[i, t])

    A terminated episode keeps its last weight and pays 0. One that is cut off before the horizon
    hands its weight to those that go on; `unfinished` is the share of weight that found none. A
    step that would leave no weight at all counts as the behaviour's. `effective_sample_size` is
    the least (sum of w)^2 / (sum of w^2) of any step, in episodes, and 0 after such a step;
    under 2, the estimate is withheld.
    `mean_ratio`, of pi / b over all steps, is near 1 if the behaviour covers the policy's actions.
    For continuous actions, pi and b are densities.
    """

    name = "weighted_is"
    diagnostics = ("effective_sample_size", "unfinished", "mean_ratio", *Estimator.diagnostics)
    needs_behaviour_probability = True
    action_kinds = ANY_ACTIONS

    def setup(self, trial: Trial) -> None:
        if self.greedy and trial.environment.continuous_actions:
            raise UserError(
                "weighted_is cannot judge a greedy policy over continuous actions: no logged action "
                "is exactly its mean. Give this objective `greedy: false`"
            )
        super().setup(trial)

    def fit_seconds(self, rows: int) -> float:
        space, family = self.trial.environment.space, self.trial.family
        finite = space.discrete and not family.continuous
        pairs = min(rows, space.states * family.actions) if finite else rows
        return 1e-4 + 6e-9 * rows + pairs * self.probability_seconds()

    def prepare(self, held: HeldOut) -> importance.Steps:
        return importance.by_step(held, self.horizon)

    def estimate(self, prepared: importance.Steps, weights: np.ndarray) -> Columns:
        return columns([self.one(prepared, policy) for policy in weights])

    def one(self, steps: importance.Steps, policy: np.ndarray) -> dict[str, float]:
        ratios = importance.ratios(steps, self.table(policy), self.trial.family.distribution())
        value, sizes, cut_off = importance.weigh(steps, ratios, steps.reward, self.discount)
        return {
            "return": value,
            "effective_sample_size": sizes.min(),
            "unfinished": cut_off * (len(sizes) < self.horizon),
            "mean_ratio": ratios.mean(),
            "beyond_support": self.beyond(steps, policy, ratios) if steps is self.whole else np.nan,
        }

    @functools.cached_property
    def support(self) -> overlap.Overlap:
        rows, trial = self.held.rows[self.whole.order], self.trial
        return overlap.Overlap(rows, trial.environment.space.discrete, trial.family.distribution())

    def beyond(self, steps: importance.Steps, policy: np.ndarray, ratios: np.ndarray) -> float:
        with np.errstate(all="ignore"):  # as for the ratios
            missing = self.support.missing(self.table(policy), ratios)
            found = overlap.shortfall(ratios)
        if missing.any():
            reached = importance.before_acting(steps, ratios)
            found = max(importance.weigh(steps, reached, missing, self.discount).value, found)
        return min(found, 1)

    def supported(self, found: Columns) -> np.ndarray:
        return found["effective_sample_size"] >= FEWEST_EPISODES
