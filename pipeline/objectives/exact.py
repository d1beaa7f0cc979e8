"""The exact objective of a finite MDP."""

import functools

import numpy as np

from pipeline.environments.finite import FiniteMdp, observations_of
from pipeline.errors import UserError
from pipeline.experience.visits import state_distribution
from pipeline.kernels.compiled import kernel
from pipeline.objectives.base import Objective, Scores, Trial
from pipeline.objectives.rollouts import ReturnObjective
from pipeline.policies.acting import Policy


class Exact(ReturnObjective):
    """The expected return from the states that the behaviour visits, computed without sampling.

    It is the sum over states of d(s) v(s), with d the behaviour's distribution, restarts included.
    v is the expected return, by backward induction. For a log, d is the share of its rows.
    """

    name = "exact"

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        self.mdp = table_for(self, instead="excursions")
        if reason := trial.source.why_no_states():
            raise UserError(f"exact weights states by the behaviour's distribution, but {reason}")
        self.states = observations_of(self.mdp)

    @functools.cached_property
    def distribution(self) -> np.ndarray:
        return state_distribution(self.trial.source, self.trial.experience).states

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        returns, values = np.zeros((len(weights), 1)), np.zeros((2, len(self.states)))
        for policy, row in zip(weights, returns, strict=True):
            pi = self.trial.family.probabilities(policy, self.states, self.greedy)
            if isinstance(policy, Policy) and (pi != policy.table(self.states)).any():
                raise UserError(
                    "exact needs each action's probability, and this policy only draws actions at "
                    "random; make it deterministic, or use excursions"
                )
            values[:] = 0
            _induct(self.mdp, pi, self.horizon, self.discount, values)
            row[0] = (self.distribution * values[0]).sum()
        return Scores(returns, {})


def table_for(objective: Objective, instead: str) -> FiniteMdp:
    """The objective's environment. One that is no finite MDP is refused."""
    if not isinstance(environment := objective.trial.environment, FiniteMdp):
        raise UserError(
            f"{objective.name} needs a table of transitions, which {environment.name} does not "
            f"have; use {instead}"
        )
    return environment


@kernel
def _induct(
    mdp: FiniteMdp, pi: np.ndarray, steps: int, discount: float, values: np.ndarray
) -> None:
    """Leaves the values in `values[0]`; the other row is scratch."""
    for _ in range(steps):
        for state in range(len(pi)):
            total = 0.0
            for action in range(pi.shape[1]):
                for outcome in range(mdp.probability.shape[2]):
                    entry = state, action, outcome
                    later = 0.0 if mdp.terminal[entry] else values[0, mdp.next_state[entry]]
                    gain = mdp.reward[entry] + discount * later
                    total += pi[state, action] * mdp.probability[entry] * gain
            values[1, state] = total
        changed = False
        for state in range(len(pi)):
            changed |= values[0, state] != values[1, state]
            values[0, state] = values[1, state]
        if not changed:
            return
