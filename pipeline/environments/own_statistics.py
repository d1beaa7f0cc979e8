"""Finds running statistics that cannot be frozen: in an environment's own class, or shared by all.

Two instances play different histories, and then the same seeded episodes. Under running statistics
they show the same things on two scales. Any other memory, such as a drift, a curriculum or a
generator that `reset` does not seed, changes what happens or shifts it by a constant.
"""

import collections
import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.errors import UserError

__incidental__ = True

HISTORY, TRIAL, EPISODE = 300, 60, 10
"""Steps. Short episodes keep a scale that is drawn for each episode from passing for a lasting one."""

Trial = Callable[[int | None], np.ndarray]
"""Plays a new instance: `HISTORY` steps from this seed, if there is one, and then the same `TRIAL`.

It returns a row for each step of the trial, with the observation and then the reward.
"""


def refuse(environment: Any, trial: Trial) -> None:
    """Raises UserError if the class of this environment keeps running statistics."""
    if getattr(environment, "update_running_mean", True) and (what := _rescaled(trial)):
        wrapper = "NormalizeReward" if what == "rewards" else "NormalizeObservation"
        raise UserError(
            f"{type(environment).__name__} scales its {what} by what earlier episodes held, so tests "
            f"would be on another scale than training. Give raw {what}, and leave the statistics to "
            f"a Gymnasium wrapper such as {wrapper}, or to the learner. If the scale is part of the "
            "task, write `update_running_mean = False` in the class"
        )


def refuse_shared(name: str, trial: Trial) -> None:
    """Raises UserError if all instances add to the same running statistics, in any layer."""
    if np.array_equal(trial(None), trial(None), True):
        return
    # Noise from an unseeded generator may pass for a scale once, but hardly twice.
    if _on_other_scale(trial(2), trial(2)) and (what := _on_other_scale(trial(3), trial(3))):
        raise UserError(
            f"{name} scales its {what} by what its other instances have seen, so cells and tests "
            "would affect one another. Make the statistics in the wrapper's `__init__`, and not in "
            "its class or at the top of the file"
        )


def stepped(environment: Any, history: int | None) -> np.ndarray:
    """A `Trial` of an environment with an explicit state, in plain Python."""
    own, box = copy.copy(environment), environment.action_box
    for name, value in vars(environment).items():
        with contextlib.suppress(Exception):  # such as a connection, which is then shared
            vars(own)[name] = copy.deepcopy(value)

    def play(steps: int, seed: int, limit: int) -> Iterator[np.ndarray]:
        rng, choices, left = np.random.default_rng(seed), np.random.default_rng([seed, 0, 1]), 0
        with contextlib.suppress(Exception):  # the real work will meet it too, and report it
            for _ in range(steps):
                if not left:
                    state, left = own.start(rng), limit
                action: Any = int(choices.integers(own.actions))
                if box:
                    action = tuple(np.clip(choices.normal(size=own.actions), box.low, box.high))
                state, reward, terminated = own.step(state, action, own.noise(rng))
                left = 0 if terminated else left - 1
                yield np.array([*own.observe(state), reward], float)

    collections.deque(play(HISTORY, history, own.horizon) if history else (), 0)
    return np.array(list(play(TRIAL, 1, EPISODE)))


def _rescaled(trial: Trial) -> str | None:
    first = trial(2)
    if np.array_equal(first, trial(None), True) or not np.array_equal(first, trial(2), True):
        return None  # it remembers nothing, or does not repeat
    return _on_other_scale(first, trial(3))


def _on_other_scale(first: np.ndarray, second: np.ndarray) -> str | None:
    """Which of "observations" and "rewards" two trials show on two scales, if either."""
    if first.shape != second.shape or not len(first):
        return None
    *seen, paid = zip(first.T, second.T, strict=True)
    differing = [pair for pair in seen if not np.array_equal(*pair)]
    if differing:
        with np.errstate(all="ignore"):
            scaled = sum(_on_two_scales(*two) and np.corrcoef(two)[0, 1] > 0.8 for two in differing)
        return "observations" if 2 * scaled >= len(differing) else None
    return "rewards" if _on_two_scales(*paid) else None


def _on_two_scales(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether one - other = a one + b, where a and b change slowly as the trial goes."""
    gap = one - other
    gaps = np.sort(gap[gap != 0])
    if len(gaps) < TRIAL // 3 or not np.isfinite(gaps).all():
        return False
    if (np.diff(gaps) > 2e-7 * abs(one).max()).mean() < 0.5:
        return False  # a drift leaves one gap, or one for each action
    times = np.vander(np.linspace(-1, 1, len(gap)), 3)
    terms = np.c_[times, times * one[:, None] / max(abs(one).max(), 1e-300)]
    left = gap - terms @ np.linalg.lstsq(terms, gap, rcond=None)[0]
    return bool(left.std() < 0.2 * gap.std())
