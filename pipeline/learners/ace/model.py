"""A finite MDP under ACE's present policy, from which true values and exact emphasis are solved."""

import numpy as np

from pipeline.core import limits
from pipeline.environments.finite import FiniteMdp, leads_to, observations_of
from pipeline.errors import UserError
from pipeline.features.base import Observation
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import where, whole
from pipeline.learners.ace.elimination import Elimination
from pipeline.learners.ace.parts import Interest, Step
from pipeline.learners.block import Block
from pipeline.policies.linear import LinearPolicy


class NoModel(Struct):
    """Stands in where no part needs a model. It compiles to nothing."""

    def update(self, step: Step) -> None:
        pass


class Model(NoModel):
    """After `update(step)`, `system` holds the policy's I - P, and `rewards` its expected rewards.

    P is the discounted matrix of transitions. `state()` and `next_state()` are those of the step.
    """

    def __init__(
        self, user: str, block: Block, policy: LinearPolicy, gamma: Lanes, interest: Interest,
        normalize: bool,
    ) -> None:  # fmt: skip
        """`user` is the part that messages name."""
        mdp = block.environment
        if not isinstance(mdp, FiniteMdp):
            raise UserError(
                f"{user} needs a table of transitions, which {mdp.title} does not have; use a "
                "FiniteMdp, or a part that learns"
            )
        if block.actions != mdp.actions:
            raise UserError(
                f"{user} needs the whole policy, so it cannot serve one of several agents"
            )
        count = len(mdp.probability)
        limits.check("states of an MDP that is solved at every step", count)
        self.policy, self.gamma = policy.twin(), gamma
        self.interest, self.normalize = interest, normalize
        self.observations = observations_of(mdp)
        outcomes = np.nonzero(mdp.probability)
        self.bounds = np.searchsorted(outcomes[0], np.arange(count + 1))
        """The outcomes of state s are those from `bounds[s]` to `bounds[s + 1]` in the next five."""
        self.action, self.probability = outcomes[1].copy(), mdp.probability[outcomes]
        self.reward, self.goes_on = mdp.reward[outcomes], ~mdp.terminal[outcomes]
        self.destination = np.where(self.goes_on, mdp.next_state[outcomes], outcomes[0])

        possible = np.zeros((count + 1, mdp.actions, count), bool)
        possible[
            outcomes[0][self.goes_on], self.action[self.goes_on], self.destination[self.goes_on]
        ] = True
        possible[count] = mdp.start_probability > 0
        moves = np.asarray(possible[:count].any(axis=1))
        ends = np.bincount(outcomes[0], ~self.goes_on, count) > 0
        for state in np.flatnonzero(~leads_to(ends, moves)) if np.any(gamma == 1) else ():
            raise UserError(
                f"no policy terminates from state {state} of {mdp.title}, so with gamma 1 {user} "
                "has no solution; give a gamma below 1"
            )
        self.system, self.rewards = Elimination(moves, block.width), block.rows(count)
        self.locator = block.each_lane(Locator(user, self.observations, possible))
        self.latest = Rows(3, block.trajectories)
        """The step's state, action and next state."""

    def update(self, step: Step) -> None:
        before = where(step.first, float(len(self.observations)), self.latest[0])
        state = self.locator.find(whole(before), whole(self.latest[1]), step.observation)
        self.latest[0], self.latest[1] = state, step.action
        self.latest[2] = self.locator.find(state, step.action, step.next_observation)

        self.system.clear()
        for s in range(len(self.observations)):
            self.policy.at(self.observations[s])
            self.rewards[s] = 0.0
            for n in range(self.bounds[s], self.bounds[s + 1]):
                probability = self.policy.pi[self.action[n]] * self.probability[n]
                self.system.add(s, self.destination[n], probability, self.discount(n))
                self.rewards[s] += probability * self.reward[n]
        self.system.factor()

    def discount(self, outcome: int) -> Lanes:
        return where(self.goes_on[outcome], self.gamma, 0.0)

    def state(self) -> int:
        return whole(self.latest[0])

    def next_state(self) -> int:
        return whole(self.latest[2])


class Locator(Struct):
    """Finds the state behind an observation. Among states that look alike, the last step decides."""

    def __init__(self, user: str, observations: np.ndarray, possible: np.ndarray) -> None:
        """`possible[s, a, t]` is whether action a can lead from s to t. Its last row has the starts."""
        self.observations, self.possible = observations, possible
        looks = np.unique(observations, axis=0, return_inverse=True)[1].ravel()
        before, action, after = np.nonzero(possible)
        seen, counts = np.unique([before, action, looks[after]], axis=1, return_counts=True)
        for state, taken, look in seen.T[counts > 1]:
            first, second, *_ = np.flatnonzero(possible[state, taken] & (looks == look))
            when = (
                "at the start" if state == len(looks) else f"after action {taken} in state {state}"
            )
            raise UserError(
                f"{user} needs to know the state, but {when} it may be {first} or {second}, which "
                "look alike; have `observe` tell them apart, and merge them in the features"
            )

    def find(self, state: int, action: int, observation: Observation) -> int:
        """The state that follows. It is the nearest to the observation, which a log may have rounded."""
        found, least = 0, np.inf
        for candidate in range(len(self.observations)):
            distance = 0.0
            for d in range(len(observation)):
                distance += abs(observation[d] - self.observations[candidate, d])
            if distance < least or (distance == least and self.possible[state, action, candidate]):
                found, least = candidate, distance
        return found
