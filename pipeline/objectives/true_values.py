"""The true values of predictions: solved for on a finite MDP, and otherwise sampled by rollouts."""

import itertools
from typing import Any

import numpy as np

from pipeline.environments.base import Environment
from pipeline.environments.finite import FiniteMdp, leads_to, observations_of
from pipeline.errors import UserError
from pipeline.experience.target import Target
from pipeline.kernels.compiled import compiled, kernel
from pipeline.kernels.lanes import Rows
from pipeline.policies.distributions import Distribution

NEGLIGIBLE_DISCOUNT = 1e-6
LONGEST_ROLLOUT = 1_000_000
ENDLESS, NO_DISCOUNT = 1, 2
FAILURES = {
    ENDLESS: f"a rollout of the target policy has not ended after {LONGEST_ROLLOUT:,} steps, so its "
    "value is unknown; give `predict` a lower gamma",
    NO_DISCOUNT: "prediction {k} of {name} gave a discount that is not from 0 to 1",
}


class Chain:
    """A finite MDP under each of the target's policies, so that v = cumulants + discounted @ v.

    Its states are those of the MDP, once for each prediction in turn.
    """

    def __init__(self, mdp: FiniteMdp, target: Target) -> None:
        from scipy import sparse

        self.observations = seen = observations_of(mdp)
        pi, self.interests = target.at_states(seen, mdp)
        state, action, _ = outcome = np.nonzero(mdp.probability)
        next_state, size = mdp.next_state[outcome], self.interests.size
        cumulants, discounts = target.at_steps(
            seen[state], action.copy(), mdp.reward[outcome], seen[next_state]
        )
        probability = pi[:, state, action] * mdp.probability[outcome]
        discounts *= ~mdp.terminal[outcome]
        offsets = len(seen) * np.arange(target.count)[:, None]
        rows, columns = (offsets + state).ravel(), (offsets + next_state).ravel()
        self.cumulants = np.bincount(rows, (probability * cumulants).ravel(), size)
        self.ends = np.bincount(rows, (probability * (discounts < 1)).ravel(), size) > 0
        entries = (probability * discounts).ravel(), (rows, columns)
        self.discounted: Any = sparse.csc_array(entries, shape=(size, size))

    def check_ends(self) -> None:
        """Values exist only if every state leads to a termination, or to a discount below 1."""
        for k, state in np.argwhere(
            ~leads_to(self.ends, self.discounted).reshape(self.interests.shape)
        ):
            whose = f"policy of prediction {k}" if len(self.interests) > 1 else "target policy"
            raise UserError(
                f"from state {state} the {whose} never terminates, so with a discount of 1 it has "
                "no value; give `predict` a gamma below 1"
            )

    def values(self) -> np.ndarray:
        """(predictions, states)"""
        from scipy import sparse
        from scipy.sparse import linalg

        identity = sparse.eye_array(len(self.cumulants), format="csc")
        v = linalg.splu(identity - self.discounted).solve(self.cumulants)
        return v.reshape(self.interests.shape)


def sampled_values(
    environment: Environment,
    target: Target,
    states: np.ndarray,
    episodes: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each state's observation, and for each prediction the states' interests and values.

    A value is the mean return of `episodes` rollouts, or 0 where the interest is. A rollout goes on,
    past any time limit, until it terminates or its discount is negligible.
    """
    starts = Rows(len(states), 1, environment.state_size)
    starts.array[..., 0] = states.T
    observations = np.array([environment.observe(tuple(state)) for state in states], np.float64)
    _, interests = target.at_states(observations, environment)
    totals, (before, after) = np.zeros(interests.shape), np.zeros((2, observations.shape[1]))
    distribution = target.distribution_for(environment)
    pi, state = Rows(distribution.size, 1), Rows(1, 1, environment.state_size)
    for k, _ in itertools.product(range(target.count), range(episodes)):
        if failure := _roll_out(
            environment, target, k, distribution, starts, interests[k], rng, state, before, after,
            pi, totals[k],
        ):  # fmt: skip
            raise UserError(FAILURES[failure].format(k=k, name=target.name))
    if not np.isfinite(totals).all():
        raise UserError(f"{environment.name} gave a reward that is not finite, in value_error")
    return observations, interests, totals / episodes


@kernel
def _roll_out(
    environment: Environment, target: Target, k: int, distribution: Distribution, starts: Rows,
    interests: np.ndarray, rng: np.random.Generator, state: Rows, before: np.ndarray,
    after: np.ndarray, pi: Rows, totals: np.ndarray,
) -> int:  # fmt: skip
    """Add one return of prediction k to each start's total. Returns 0, or one of the `FAILURES`."""
    for start in range(len(starts)):
        state[0], weight, steps = starts[start], 1.0 if interests[start] else 0.0, 0
        _observe(environment, state, after)
        while weight >= NEGLIGIBLE_DISCOUNT:
            if (steps := steps + 1) > LONGEST_ROLLOUT:
                return ENDLESS
            before, after = after, before
            target.fill(k, before, pi)
            action = distribution.sample(pi, distribution.noise(rng))
            state[0], reward, terminated = environment.step(
                state[0], action, environment.noise(rng)
            )
            _observe(environment, state, after)
            totals[start] += weight * target.cumulant(k, before, action, reward, after)
            discount = target.discount(k, before, action, after)
            if not 0.0 <= discount <= 1.0:
                return NO_DISCOUNT
            weight *= 0.0 if terminated else discount
    return 0


@compiled
def _observe(environment: Environment, state: Rows, observation: np.ndarray) -> None:
    seen = environment.observe(state[0])
    for d in range(len(observation)):
        observation[d] = seen[d]
