"""How often the experience is in each state of a finite MDP."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from pipeline.environments.finite import FiniteMdp, observations_of, shows_states
from pipeline.experience.base import Source
from pipeline.experience.continuity import firsts


class StateDistribution(NamedTuple):
    states: np.ndarray
    """d: the share of all steps that start in each state."""
    firsts: np.ndarray
    """The part of d that comes from the first steps of episodes."""


def state_distribution(source: Source, experience: Callable[[], np.ndarray]) -> StateDistribution:
    """How often a finite MDP's states are visited: by the behaviour, or in a log's rows."""
    mdp = cast(FiniteMdp, source.environment)
    behaviour = source.behaviour(observations_of(mdp))
    if behaviour is None:
        rows = experience()
        seen = rows["observation"]
        states = seen if shows_states(mdp) else np.array(list(map(mdp.restore, seen)))
        numbers, count = states[:, 0].astype(int), len(mdp.probability)
        visits = (np.bincount(own, minlength=count) for own in (numbers, numbers[firsts(rows)]))
        return StateDistribution(*(own / len(rows) for own in visits))
    return stationary_distribution(mdp, behaviour)


def stationary_distribution(mdp: FiniteMdp, behaviour: np.ndarray) -> StateDistribution:
    """The long-run distribution of states under a behaviour with probabilities (states, actions)."""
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
        return StateDistribution(visits / visits.sum(), start / visits.sum())

    # Inverse iteration on the chain with restarts, which also settles where that is periodic or
    # falls into parts. The restart is a last, extra state.
    endings = sparse.csc_array((probability * mdp.terminal).sum(axis=(1, 2))[None])
    chain = sparse.block_array([[inflow, sparse.csc_array(start[:, None])], [endings, None]])
    solve = linalg.splu((sparse.eye_array(len(start) + 1) - (1 - 1e-9) * chain).tocsc()).solve
    share = np.r_[start, 0]
    for _ in range(8):
        share = solve(share / share.sum())
    share /= share[:-1].sum()
    return StateDistribution(share[:-1], start * (endings @ share[:-1]))
