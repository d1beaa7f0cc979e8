"""The error that gradient-TD methods descend."""

import functools

import numpy as np

from pipeline.core import limits
from pipeline.experience.visits import state_distribution
from pipeline.objectives.base import Trial
from pipeline.objectives.exact import table_for
from pipeline.objectives.value_error import PredictionError, Residuals


class ProjectedBellmanError(PredictionError):
    """The root of the mean squared projected Bellman error on a finite MDP, for one-step updates.

    That is the length, weighted by d, of r + gamma P X w - X w once it is projected onto the span
    of the features X, which need not be independent.
    """

    name = "projected_bellman_error"

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        self.states = len(table_for(self, instead="value_error").probability)
        limits.check("states x features in a table", self.states * self.features.size)

    def seconds(self) -> float:
        size = self.features.size
        return self.target.count * (20e-9 + 1e-9 * min(self.states, size) * size)

    @functools.cached_property
    def residuals(self) -> dict[int, Residuals]:
        from scipy import linalg

        chain, x = self.chain, self.features.dense(self.chain.observations)
        d, found = state_distribution(self.source, self.trial.experience).states, {}
        for k, share in self.shares(d, chain.interests).items():
            own, root = slice(k * len(x), (k + 1) * len(x)), np.sqrt(share)[:, None]
            projection = (root * linalg.orth(root * x)).T
            a = np.ascontiguousarray(projection @ (x - chain.discounted[own, own] @ x))
            columns = np.tile(np.arange(x.shape[1], dtype=np.uint32), (len(a), 1))
            found[k] = Residuals(columns, a, projection @ chain.cumulants[own])
        return found
