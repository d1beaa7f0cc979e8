"""A target policy's true values: solved for on a finite MDP, and otherwise sampled by rollouts."""

from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.finite import FiniteMdp, observations_of
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experience.target import Target
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution

NEGLIGIBLE_DISCOUNT = 1e-6
LONGEST_ROLLOUT = 1_000_000


class Chain:
    """A finite MDP under the target policy, so that v = rewards + discounted @ v."""

    def __init__(self, mdp: FiniteMdp, target: Target) -> None:
        from scipy import sparse

        count, self.observations = len(mdp.probability), observations_of(mdp)
        pi = target.table(self.observations)
        probability = pi[..., None] * mdp.probability
        self.rewards = (probability * mdp.reward).sum(axis=(1, 2))
        self.ends = (probability * mdp.terminal).any(axis=(1, 2)) | (target.gamma < 1)
        going_on = target.gamma * probability * ~mdp.terminal
        places = np.nonzero(going_on)
        entries = going_on[places], (places[0], mdp.next_state[places])
        self.discounted: Any = sparse.csc_array(entries, shape=(count, count))

    def check_ends(self) -> None:
        """Without a discount, values exist only if every state leads to a termination."""
        ending = self.ends
        while (more := ending | (self.discounted @ ending > 0)).sum() > ending.sum():
            ending = more
        for state in np.flatnonzero(~ending):
            raise UserError(
                f"from state {state} the target policy never terminates, so with gamma 1 it has "
                "no value; give `predict` a gamma below 1"
            )

    def values(self) -> np.ndarray:
        from scipy import sparse
        from scipy.sparse import linalg

        identity = sparse.eye_array(len(self.rewards), format="csc")
        return linalg.splu(identity - self.discounted).solve(self.rewards)


def sampled_values(
    environment: Environment,
    target: Target,
    states: np.ndarray,
    episodes: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each state's observation, and the mean return of `episodes` rollouts from it.

    A rollout goes on, past any time limit, until it terminates or its discount is negligible.
    """
    starts = Rows(len(states), 1, environment.state_size)
    starts.array[..., 0] = states.T
    observations = np.array([environment.observe(tuple(state)) for state in states], np.float64)
    target.table(observations)  # which checks it
    totals, scratch = np.zeros(len(states)), observations[0].copy()
    policy, distribution = target.policy, target.distribution()
    pi, state = Rows(distribution.size, 1), Rows(1, 1, environment.state_size)
    for _ in range(episodes):
        if not _roll_out(
            environment, policy, distribution, target.gamma, starts, rng, state, scratch, pi, totals
        ):
            raise UserError(
                f"a rollout of the target policy has not ended after {LONGEST_ROLLOUT:,} steps, "
                "so its value is unknown; give `predict` a lower gamma"
            )
    if not np.isfinite(totals).all():
        raise UserError(f"{environment.name} gave a reward that is not finite, in value_error")
    return observations, totals / episodes


@kernel
def _roll_out(
    environment: Environment,
    policy: Behaviour,
    distribution: Distribution,
    gamma: float,
    starts: Rows,
    rng: np.random.Generator,
    state: Rows,
    observation: np.ndarray,
    pi: Rows,
    totals: np.ndarray,
) -> bool:
    """Add one return to each start's total. Returns whether every rollout ended."""
    for start in range(len(starts)):
        state[0], discount, steps = starts[start], 1.0, 0
        while discount >= NEGLIGIBLE_DISCOUNT:
            if (steps := steps + 1) > LONGEST_ROLLOUT:
                return False
            seen = environment.observe(state[0])
            for d in range(len(observation)):
                observation[d] = seen[d]
            policy.fill(observation, pi)
            action = distribution.sample(pi, distribution.noise(rng))
            after, reward, terminated = environment.step(state[0], action, environment.noise(rng))
            state[0] = after
            totals[start] += discount * reward
            discount *= 0.0 if terminated else gamma
    return True
