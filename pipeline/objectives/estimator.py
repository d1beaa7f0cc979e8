"""Objectives that estimate the episodic return from held-out transitions, without acting."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pipeline.component import DISCRETE, Count
from pipeline.core.streams import stream
from pipeline.errors import UserError
from pipeline.experience import continuity
from pipeline.experience.base import Source
from pipeline.experience.transitions import joined, row_dtype
from pipeline.objectives.base import Scores, Trial
from pipeline.objectives.rollouts import ReturnObjective
from pipeline.policies.linear import LinearFamily

GENERATED_STEPS = 100_000
HELD_BYTES = 2**26
RESAMPLES = 10
MOST_BREAKS = 0.2

Columns = dict[str, np.ndarray]
"""The "return" and the diagnostics, each (policies,)."""


class HeldOut(NamedTuple):
    rows: np.ndarray
    firsts: np.ndarray
    """The rows that begin an episode."""


class Estimator(ReturnObjective):
    """`test_steps` defaults to 100,000 generated transitions, or all of a test log that fit.

    Where the data cannot support an estimate, the return is NaN and `withheld` is 1. A log's
    episodes are also resampled: `standard_error` and `median_error` are the root mean square and the
    median of how far estimates from random halves lie from the whole's. `choosing` and `reporting`
    come from two halves that share no episode.
    `unmarked_breaks` counts rows that neither lead to the next nor end an episode. `test_run` is
    the first run that has the same held-out transitions. `beyond_support` is how many actions that
    the behaviour never takes there the policy takes in an episode, on average and at most 1.
    """

    diagnostics: ClassVar[tuple[str, ...]] = (
        "withheld", "standard_error", "median_error", "resamples", "choosing", "reporting",
        "unmarked_breaks", "test_run", "beyond_support",
    )  # fmt: skip
    needs_held_out = True
    action_kinds: ClassVar[tuple[str, ...]] = DISCRETE
    needs_behaviour_probability: ClassVar[bool] = False

    test_steps: Count | None = None

    __incidental__ = ("fit_seconds",)

    def identity(self, source: Source, run: int) -> Any:
        return source.held_out_identity(run)

    def setup(self, trial: Trial) -> None:
        super().setup(trial)
        if reason := trial.source.why_no_held_out(self.needs_behaviour_probability):
            raise UserError(f"{self.name} needs held-out transitions, but {reason}")
        most = HELD_BYTES // row_dtype(trial.environment).itemsize
        if (self.test_steps or 0) > most:
            raise UserError(
                f"test_steps is {self.test_steps:,}; the limit for observations of this size is "
                f"{most:,}"
            )
        self.steps = self.test_steps or (
            most if trial.source.recorded else min(most, GENERATED_STEPS)
        )

    def seconds(self) -> float:
        resampled = (RESAMPLES + 1) / 2 * self.trial.source.recorded
        return (1 + resampled) * self.fit_seconds(self.test_steps or GENERATED_STEPS)

    def fit_seconds(self, rows: int) -> float:
        """The rough cost of one policy's estimate from so many rows."""
        raise NotImplementedError

    def probability_seconds(self) -> float:
        """The rough cost of one policy at one observation."""
        family = self.trial.family
        if isinstance(family, LinearFamily):
            return 10e-9 + 2e-9 * (family.features.active + 3) * family.actions
        return 1e-6 + 1e-10 * float(np.prod(family.shape))

    def table(self, policy: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From observations to the policy's probabilities, or its means and deviations."""
        return functools.partial(self.trial.family.table, policy, greedy=self.greedy)

    def prepare(self, held: HeldOut) -> Any:
        """What `estimate` needs of these episodes, whatever the policy."""
        raise NotImplementedError

    def estimate(self, prepared: Any, weights: np.ndarray) -> Columns:
        raise NotImplementedError

    def supported(self, found: Columns) -> np.ndarray:
        """Which of these estimates may be shown at all."""
        raise NotImplementedError

    def units(self) -> np.ndarray:
        """For each row, the number of what it is resampled with, or -1 to keep it always."""
        return continuity.episode_numbers(self.held.rows)

    @functools.cached_property
    def held(self) -> HeldOut:
        trial = self.trial
        rows = joined(trial.source.held_out(trial.seed, trial.run, self.steps))
        return HeldOut(rows, continuity.firsts(rows))

    @functools.cached_property
    def whole(self) -> Any:
        return self.prepare(self.held)

    @functools.cached_property
    def halves(self) -> list[Any]:
        """The first two are each other's complement. Runs that share a log share its halves."""
        trial, (rows, firsts) = self.trial, self.held
        if not trial.source.recorded or (count := (units := self.units()).max() + 1) < 2:
            return []
        rng = stream(trial.seed, trial.source.held_out_run(trial.run), "halves")
        drawn = [rng.permutation(count) < count // 2 for _ in range(RESAMPLES)]
        first = np.isin(np.arange(len(rows)), firsts)
        kept = (np.r_[half, True][units] for half in [drawn[0], ~drawn[0], *drawn[1:]])
        return [self.prepare(HeldOut(rows[own], np.flatnonzero(first[own]))) for own in kept]

    @functools.cached_property
    def breaks(self) -> int:
        return len(continuity.unmarked_breaks(self.held.rows))

    def evaluate(self, weights: np.ndarray, step: int, samples: int) -> Scores:
        found, trial = self.estimate(self.whole, weights), self.trial
        in_order = self.breaks <= MOST_BREAKS * len(self.held.rows)
        sound, value = self.supported(found) & in_order, found.pop("return")
        found |= {"withheld": ~sound, "resamples": np.array(RESAMPLES * bool(self.halves))}
        found |= dict.fromkeys(
            ("standard_error", "median_error", "choosing", "reporting"), np.array(np.nan)
        )
        if halves := [self.estimate(half, weights) for half in self.halves]:
            for name, half in zip(("choosing", "reporting"), halves, strict=False):
                found[name] = np.where(sound & self.supported(half), half["return"], np.nan)
            # A half varies about the whole as much as the whole does about the truth.
            gaps = [abs(half["return"] - value) for half in halves[1:]]
            found["standard_error"] = np.sqrt(sum(gap**2 for gap in gaps) / RESAMPLES)
            found["median_error"] = np.median(gaps, axis=0)
        found["unmarked_breaks"] = np.array(self.breaks)
        found["test_run"] = np.array(trial.source.held_out_run(trial.run))
        diagnostics = {name: np.zeros(len(weights)) + column for name, column in found.items()}
        return Scores(np.where(sound, value, np.nan)[:, None], diagnostics)


def columns(rows: list[dict[str, float]]) -> Columns:
    return {name: np.array([row[name] for row in rows], np.float64) for name in rows[0]}
