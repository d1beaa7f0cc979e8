"""The exact objective of a finite MDP."""

import functools
from collections.abc import Callable
from typing import cast

import numpy as np

from pipeline.environments.finite import FiniteMdp, observations_of, shows_states
from pipeline.errors import UserError
from pipeline.experience.base import Source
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
        return state_distribution(self.trial.source, self.trial.experience)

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


def state_distribution(source: Source, experience: Callable[[], np.ndarray]) -> np.ndarray:
    """Of a finite MDP: the behaviour's own, or the share of a log's rows."""
    mdp = cast(FiniteMdp, source.environment)
    behaviour = source.behaviour(observations_of(mdp))
    if behaviour is None:
        seen = experience()["observation"]
        states = seen if shows_states(mdp) else np.array(list(map(mdp.restore, seen)))
        return np.bincount(states[:, 0].astype(int), minlength=len(mdp.probability)) / len(seen)
    return stationary_distribution(mdp, behaviour)


def stationary_distribution(mdp: FiniteMdp, behaviour: np.ndarray) -> np.ndarray:
    """The long-run share of steps that start in each state."""
    from scipy import sparse
    from scipy.sparse import linalg

    start, probability = mdp.start_probability, behaviour[..., None] * mdp.probability
    origin = np.indices(probability.shape)[0].ravel()
    going_on = (probability * ~mdp.terminal).ravel()
    inflow = sparse.csc_array((going_on, (mdp.next_state.ravel(), origin)), shape=(len(start),) * 2)
    if mdp.time_limit:
        visits, alive = np.zeros_like(start), start
        for _ in range(mdp.time_limit):
            visits, alive = visits + alive, inflow @ alive
            if alive.sum() < 1e-17:
                break
        return visits / visits.sum()

    # Inverse iteration on the chain with restarts, which also settles where that is periodic or
    # falls into parts. The restart is a last, extra state.
    endings = sparse.csc_array((probability * mdp.terminal).sum(axis=(1, 2))[None])
    chain = sparse.block_array([[inflow, sparse.csc_array(start[:, None])], [endings, None]])
    solve = linalg.splu((sparse.eye_array(len(start) + 1) - (1 - 1e-9) * chain).tocsc()).solve
    share = np.r_[start, 0]
    for _ in range(8):
        share = solve(share / share.sum())
    return share[:-1] / share[:-1].sum()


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
