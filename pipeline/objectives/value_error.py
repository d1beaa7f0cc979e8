"""How far predictions lie from their true values."""

import functools
from typing import NamedTuple

import numpy as np

from pipeline.component import ANY_ACTIONS, Count
from pipeline.core import limits
from pipeline.core.streams import stream
from pipeline.environments.finite import FiniteMdp
from pipeline.errors import UserError
from pipeline.experience.behaviour import Behaving
from pipeline.experience.target import ValueFamily
from pipeline.experience.targets.policy_value import PolicyValue
from pipeline.experience.visits import state_distribution
from pipeline.kernels.compiled import compiled, kernel
from pipeline.objectives.base import Objective, Scores, Trial
from pipeline.objectives.true_values import Chain, sampled_values

LARGEST = 1e300
"""Greater errors are stored as this, which leaves room to average them."""


class Residuals(NamedTuple):
    """The vector A w - b. Row i of A holds `values[i]` in the columns `indices[i]`."""

    indices: np.ndarray
    values: np.ndarray
    b: np.ndarray


class PredictionError(Objective):
    """The mean over the predictions of the length of their `residuals`.

    These weight a state by its interest and by d, the distribution of the experience.
    """

    lower_is_better = True
    quantity = "error"
    timeless = True

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if not isinstance(trial.family, ValueFamily):
            raise UserError(
                f"{self.name} scores predictions, which takes `predict` on the experiment and "
                "learners with `name: prediction`"
            )
        self.features, self.target = trial.family.features, trial.family.target
        self.source = trial.source
        if self.source.online and isinstance(self.target, PolicyValue):  # the target policy acts
            self.source = Behaving(policy=self.target.policy)
            self.source.setup(trial.environment)
        if reason := self.source.why_no_states():
            raise UserError(f"{self.name} weights states as the behaviour does, but {reason}")

    @functools.cached_property
    def chain(self) -> Chain:
        assert isinstance(self.trial.environment, FiniteMdp)
        return Chain(self.trial.environment, self.target)

    @functools.cached_property
    def residuals(self) -> dict[int, Residuals]:
        """The residuals of each prediction that has `shares`, by its number."""
        raise NotImplementedError

    def shares(self, d: np.ndarray, interests: np.ndarray) -> dict[int, np.ndarray]:
        """The states' weights, d i / sum(d i), for each prediction with an interest in some of them."""
        shares = {k: own / own.sum() for k, own in enumerate(d * interests) if own.any()}
        if not shares:
            raise UserError(
                f"{self.target.name} has an interest of 0 in all states that {self.name} weights, "
                "so there is no error to measure; give it some in a state that the behaviour visits"
            )
        return shares

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        total, lengths = np.zeros((2, len(weights)))
        for k, residuals in self.residuals.items():
            _lengths(np.ascontiguousarray(weights[:, k]), *residuals, lengths)
            total += lengths
        return Scores(total[:, None] / len(self.residuals), {})


class RootValueError(PredictionError):
    """The root mean square error of the predicted values, over the states that the behaviour visits.

    That is sqrt(sum of d(s) (w.x(s) - v(s))^2), which is exact on a finite MDP.
    Elsewhere each run draws `states` from d, and v is the mean of `episodes` rollouts from each.
    Several predictions each weight d by their interest, and their errors are averaged.
    """

    name = "value_error"
    action_kinds = ANY_ACTIONS

    states: Count = 500
    episodes: Count = 20

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        limits.check("evaluation episodes", max(self.states, self.episodes))
        self.exact = isinstance(trial.environment, FiniteMdp)
        if self.exact and not self.target.always_discounts:
            self.chain.check_ends()

    def seconds(self) -> float:
        mdp = self.trial.environment
        states = len(mdp.probability) if isinstance(mdp, FiniteMdp) else self.states
        return self.target.count * (20e-9 + 1e-9 * states * self.features.active)

    @functools.cached_property
    def residuals(self) -> dict[int, Residuals]:
        if self.name not in self.trial.memo:
            self.trial.memo[self.name] = self.truth()
        observations, shares, v = self.trial.memo[self.name]
        (indices, values), found = self.features.sparse(observations), {}
        for k, share in shares.items():
            own = share > 0
            root = np.sqrt(share[own])
            found[k] = Residuals(indices[own], root[:, None] * values[own], root * v[k, own])
        return found

    def truth(self) -> tuple[np.ndarray, dict[int, np.ndarray], np.ndarray]:
        """Observations, with each prediction's `shares` and true values there."""
        trial = self.trial
        if self.exact:
            d, chain = state_distribution(self.source, trial.experience).states, self.chain
            return chain.observations, self.shares(d, chain.interests), chain.values()
        starts, steps = (
            stream(trial.seed, trial.run, f"{self.name} {use}") for use in ("starts", "steps")
        )
        states = self.source.states(self.states, starts, trial.experience)
        observations, interests, v = sampled_values(
            trial.environment, self.target, states, self.episodes, steps
        )
        return observations, self.shares(np.ones(self.states), interests), v


@kernel
def _lengths(
    weights: np.ndarray, indices: np.ndarray, values: np.ndarray, b: np.ndarray, out: np.ndarray
) -> None:
    """Summed in a fixed order, unlike a matrix product, so that no bit depends on the other rows."""
    for row in range(len(weights)):
        out[row] = _length(weights[row], indices, values, b, 1.0)
        if not out[row] < np.inf:  # weights on their way to diverging overflow when squared
            out[row] = min(_length(weights[row], indices, values, b, 2.0**-600), LARGEST)


@compiled
def _length(
    w: np.ndarray, indices: np.ndarray, values: np.ndarray, b: np.ndarray, scale: float
) -> float:
    total = 0.0
    for i in range(len(b)):
        residual = -scale * b[i]
        for entry in range(indices.shape[1]):
            residual += scale * w[indices[i, entry]] * values[i, entry]
        total += residual * residual
    return np.sqrt(total) / scale
