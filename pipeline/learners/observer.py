"""Watching a run from Python while it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Event:
    """The run so far, after `step` transitions."""

    run: int
    step: int
    episode: int
    """How many episodes have ended."""
    episode_reward: float
    """The total of the episode that is running, or has just ended."""
    episode_length: int
    transition: np.void | None
    """The last one."""
    weights: np.ndarray | None
    """At a checkpoint."""


@dataclass(frozen=True)
class Observer:
    """For one setting at a time. `on_step` makes training about a hundred times slower."""

    on_step: Callable[[Event], object] | None = None
    on_episode: Callable[[Event], object] | None = None
    on_checkpoint: Callable[[Event], object] | None = None
    record: Callable[[int, np.ndarray], object] | None = None
    """Is given each online run's number and transitions."""
    on_progress: Callable[[int], object] | None = None
    """Is told how many cells have just reached a checkpoint. It alone slows nothing down."""
    on_start: Callable[[Any], object] | None = None
    """Is given a step-by-step learner itself, before its first step."""
    on_metrics: Callable[[list[str], np.ndarray, np.ndarray], object] | None = None
    """Is given what a step-by-step learner has named with `metric`, some whole steps at a time."""

    @property
    def inspects(self) -> bool:
        return bool(self.on_start or self.on_metrics)

    @property
    def follows_cells(self) -> bool:
        listens = self.on_step or self.on_episode or self.on_checkpoint
        return bool(listens or self.record or self.inspects)
