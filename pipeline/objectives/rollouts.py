"""Objectives that average the returns of episodes. They differ only in where episodes start."""

import numpy as np

from pipeline import limits
from pipeline.component import Count, Unit
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.objectives.base import Objective, Scores, Trial
from pipeline.objectives.choosers import Chooser, TableChooser
from pipeline.objectives.pool import Draws, Pool
from pipeline.policies.linear import POLICIES
from pipeline.streams import stream

TYPICAL_STEPS = 250


class ReturnObjective(Objective):
    """The sum of at most `max_steps` rewards, each weighted by `discount` to the step's power."""

    max_steps: Count = 1000
    greedy: bool = False
    discount: Unit = 1.0

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        limits.check("steps in an evaluation episode", self.max_steps)
        self.horizon = min(self.max_steps, trial.environment.horizon)
        self.kind = POLICIES["greedy" if self.greedy else trial.policy_kind]


class Rollouts(ReturnObjective):
    episodes: Count = 20

    @property
    def samples(self) -> int:
        return self.episodes

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        limits.check("evaluation episodes", self.episodes)
        # Few enough episodes at a time that a pool stays in the cache and their draws in 50 MB.
        self.batch = max(1, min(self.episodes, 64, 2_000_000 // self.horizon))

    def starts(self, weights: np.ndarray, step: int) -> np.ndarray:
        """States (episodes, state size), or such an array for each policy."""
        raise NotImplementedError

    def stream(self, purpose: str, *position: int) -> np.random.Generator:
        return stream(self.trial.seed, self.trial.run, f"{self.name} {purpose}", *position)

    def machinery(self, episodes: int) -> tuple[Chooser, Pool]:
        """For this many episodes of each policy at a time."""
        environment, features = self.trial.environment, self.trial.features
        steps = self.batch * min(self.horizon, TYPICAL_STEPS)
        if TableChooser.pays(features, environment.actions, steps):
            pool = Pool(environment, TableChooser.width * episodes)
            return TableChooser(self.kind, features, environment.actions, pool), pool
        return Chooser(self.kind, features, environment.actions), Pool(environment, episodes)

    def evaluate(self, weights: np.ndarray, step: int) -> Scores:
        environment, shape = self.trial.environment, (len(weights), self.episodes)
        starts = np.broadcast_to(self.starts(weights, step), (*shape, environment.state_size))
        returns, terminated = np.zeros(shape), np.zeros(len(weights))
        chooser, pool = self.machinery(self.batch)
        for first in range(0, self.episodes, self.batch):
            chosen = starts[:, first : first + self.batch]
            states = Rows(len(weights) * chosen.shape[1], 1, environment.state_size)
            states.array[..., 0] = chosen.reshape(states.count, -1).T
            rng = self.stream("steps", step, first)
            draws = Draws(environment, rng, chosen.shape[1], self.horizon)
            totals = np.zeros(chosen.shape[:2])
            _roll_out(chooser, pool, draws, weights, states, self.discount, totals, terminated)
            returns[:, first : first + self.batch] = totals
        return Scores(returns, 1 - terminated / self.episodes)


@kernel
def _roll_out(
    chooser: Chooser,
    pool: Pool,
    draws: Draws,
    weights: np.ndarray,
    starts: Rows,
    discount: float,
    returns: np.ndarray,
    terminated: np.ndarray,
) -> None:
    for first in range(0, len(weights), chooser.width):
        policies = weights[first : first + chooser.width]
        chooser.load(policies)
        live, weight, t = len(policies) * draws.episodes, 1.0, 0
        for slot in range(live):
            pool.policy[slot], pool.episode[slot] = divmod(slot, draws.episodes)
            pool.state[0, slot], pool.total[0, slot] = starts[first * draws.episodes + slot], 0.0
        while live > 0:
            draws.reach(t)
            chooser.act(pool, live, draws, t)
            t += 1
            if pool.step(live, weight, t == draws.steps):
                live = pool.retire(live, returns[first:], terminated[first:])
            weight *= discount
