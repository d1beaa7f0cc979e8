"""Objectives that average the returns of episodes. They differ only in where episodes start."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pipeline.component import ANY_ACTIONS, Count, Positive, Unit
from pipeline.core import limits
from pipeline.core.libraries import is_users
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.kernels.compiled import kernel
from pipeline.kernels.lanes import Rows
from pipeline.objectives import samplers
from pipeline.objectives.base import Objective, Scores, Trial
from pipeline.objectives.samplers import Draws, Episodes, Sampler
from pipeline.policies.family import check_temperature
from pipeline.policies.linear import LinearFamily

T = TypeVar("T")

TYPICAL_STEPS = 250
KEPT_DRAWS = 2**21
"""Random numbers that an objective keeps for later policies."""


class ReturnObjective(Objective):
    """The sum of at most `max_steps` rewards, each weighted by `discount` to the step's power."""

    max_steps: Count = 1000
    greedy: bool = False
    discount: Unit = 1.0
    temperature: Positive = 1.0

    def setup(self, trial: Trial) -> None:
        # A user's objective that declares a parameter of this name gives it its own meaning.
        if not any(map(_declares_temperature, filter(is_users, type(self).__mro__))):
            check_temperature(self.temperature, self.greedy, trial.family)
            trial = dataclasses.replace(trial, family=trial.family.at_temperature(self.temperature))
        super().setup(trial)
        if not trial.family.acts:
            raise UserError(f"{self.name} scores policies; for predictions use value_error")
        limits.check("steps in an evaluation episode", self.max_steps)
        self.horizon = min(self.max_steps, trial.environment.horizon)


def _declares_temperature(owner: type) -> bool:
    return "temperature" in inspect.get_annotations(owner)


class Rollouts(ReturnObjective):
    """The returns of test episodes. Write `starts`.

    The diagnostic `cut_off` is the share of episodes that were stopped before they terminated.
    """

    diagnostics = ("cut_off",)
    action_kinds = ANY_ACTIONS

    episodes: Count = 20

    @property
    def samples(self) -> int:
        return self.episodes

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        limits.check("evaluation episodes", self.episodes)
        if not trial.environment.simulated:
            others = "" if trial.family.continuous else ", fqe or doubly_robust"
            raise UserError(
                f"{self.name} needs an environment to act in; name one, or estimate returns from "
                f"the logs with the objective weighted_is{others}"
            )
        # Few enough episodes at a time that the slots stay in the cache and their draws in 50 MB.
        most = 64 if trial.environment.explicit_state else 1
        draws = self.horizon * (trial.family.distribution().fields or 1)
        self.batch = max(1, min(self.episodes, most, 2_000_000 // draws))
        steps = self.batch * min(self.horizon, TYPICAL_STEPS)
        self._kept: dict[Any, Any] = {}
        self._room = KEPT_DRAWS // (draws // self.horizon + trial.environment.noise_size)
        self.table = samplers.tabulates(trial.family, trial.environment, steps)

    def seconds(self) -> float:
        family = self.trial.family
        if isinstance(family, LinearFamily):
            choice = 0 if self.table else 20e-9 + 2e-9 * family.features.active * family.actions
        else:
            choice = 100e-6 / self.batch + 2e-10 * math.prod(family.shape)
        return self.episodes * self.horizon * (choice + 2e-9 * self.trial.environment.slowness)

    def starts(self, weights: np.ndarray, step: int) -> np.ndarray:
        """The start states (episodes, state size) for the checkpoint at `step`, or those of each policy."""
        raise NotImplementedError

    def stream(self, purpose: str, *position: int) -> np.random.Generator:
        """A generator that depends on the seed, the run and these arguments, and on no setting."""
        return stream(self.trial.seed, self.trial.run, f"{self.name} {purpose}", *position)

    def machinery(self, episodes: int) -> tuple[Sampler, Episodes]:
        trial = self.trial
        return samplers.sampler_for(
            trial.family, self.greedy, trial.environment, episodes, self.table
        )

    @functools.cached_property
    def _machinery(self) -> tuple[Sampler, Episodes]:
        return self.machinery(self.batch)

    def kept(self, key: Any, size: int, draw: Callable[..., T], *arguments: Any) -> T:
        """`draw(*arguments)`, which is about `size` draws, or what it gave for this key before.

        Large policies are scored a few at a time, and would otherwise spend half their time here.
        """
        if key not in self._kept:
            drawn, self._room = draw(*arguments), self._room - size
            if self._room < 0 or not self.trial.environment.explicit_state:
                return drawn
            self._kept[key] = drawn
        return self._kept[key]

    def _draws(self, step: int, first: int) -> Draws:
        environment, rng = self.trial.environment, self.stream("steps", step, first)
        return Draws(environment, self.trial.family.distribution(), rng, self.batch, self.horizon)

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        environment, count = self.trial.environment, len(weights)
        if count > 1 and not environment.explicit_state:
            each = [self.evaluate(one[None], step, samples) for one in weights]
            cut_off = np.concatenate([scores.diagnostics["cut_off"] for scores in each])
            return Scores(np.concatenate([one.returns for one in each]), {"cut_off": cut_off})
        environment.renew()  # what an object keeps of its episodes must not reach another policy
        shape = (count, self.episodes, environment.state_size)
        starts = np.broadcast_to(self.starts(weights, step), shape)[:, :samples]
        returns, terminated = np.zeros((count, samples)), np.zeros(count)
        sampler, slots = self._machinery
        sampler.give(weights)
        for first in range(0, samples, self.batch):
            chosen = starts[:, first : first + self.batch]
            states = Rows(count * chosen.shape[1], 1, environment.state_size)
            states.array[..., 0] = chosen.reshape(states.count, -1).T
            draws = self.kept((step, first), self.batch * self.horizon, self._draws, step, first)
            totals = np.zeros(chosen.shape[:2])
            _roll_out(sampler, slots, draws, states, self.discount, totals, terminated)
            returns[:, first : first + self.batch] = totals
        if not np.isfinite(returns).all():
            raise UserError(f"{environment.name} gave a reward that is not finite, in {self.name}")
        return Scores(returns, {"cut_off": 1 - terminated / samples})


@kernel
def _roll_out(
    sampler: Sampler,
    slots: Episodes,
    draws: Draws,
    starts: Rows,
    discount: float,
    returns: np.ndarray,
    terminated: np.ndarray,
) -> None:
    policies, episodes = returns.shape
    for first in range(0, policies, sampler.width):
        count = min(sampler.width, policies - first)
        sampler.select(first, count)
        live, weight, t = count * episodes, 1.0, 0
        for slot in range(live):
            slots.policy[0, slot], slots.episode[slot] = divmod(slot, episodes)
            slots.state[0, slot], slots.total[0, slot] = starts[first * episodes + slot], 0.0
            slots.environment.enter(slots.state[0, slot], True)
        sampler.locate(slots, live)
        while live > 0:
            draws.reach(t)
            sampler.act(slots, live, draws, t)
            t += 1
            ended = slots.step(live, weight, t == draws.steps)
            sampler.locate(slots, live)
            if ended:
                live = slots.retire(live, returns[first:], terminated[first:])
            weight *= discount
