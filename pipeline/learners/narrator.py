"""A recorder that follows one cell, and tells an observer of it."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.environments.walk import Result, Walk
from pipeline.experience.transitions import Journal, Transitions, joined, row_dtype
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes
from pipeline.kernels.metrics import MetricLog
from pipeline.learners.base import Learned, Training
from pipeline.learners.block import Block
from pipeline.learners.observer import Event
from pipeline.learners.recorder import Recorder

CHUNK_BYTES = 2**22
METRIC_CALLS = 2**17
STEP, EPISODE, FULL, METRICS = -1, -2, -3, -4
"""Events; checkpoints go by their number."""


class Narrator(Recorder):
    """Passes on steps, episodes, checkpoints and metrics, and records online transitions."""

    def __init__(self, training: Training, runs: list[int], block: Block, *others: Any) -> None:
        super().__init__(training, runs, block, *others)
        self.journal = Journal(training.environment)
        observer, dtype = self.observer, row_dtype(training.environment)
        self.tells_steps, self.tells_episodes = bool(observer.on_step), bool(observer.on_episode)
        self.done = np.zeros(1, np.int64)
        latest = np.zeros(max(min(block.steps, CHUNK_BYTES // dtype.itemsize), 2), dtype)
        self.rows = training.experience(runs[0]) if training.experience else latest
        self.latest, self.chunks = Transitions(latest), list[np.ndarray]()
        self.measures = bool(observer.on_metrics)
        self.log = MetricLog(METRIC_CALLS * self.measures)

    def run(self, loop: Callable[..., None], learner: Any, experience: Any) -> None:
        if self.observer.on_start:
            self.observer.on_start(learner)
        if self.observer.inspects:  # a few cells only, so one kernel for all sizes is the quickest
            _without_constants((learner, experience))
        with self.log.opened() if self.measures else contextlib.nullcontext(), self.listening():
            loop(learner, experience, self)
        self.tell(METRICS)

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return self.journal.kept() if self.observer.record else super().listening()

    def keep(self, t: int, walk: Walk, action: Any, probability: Lanes, result: Result) -> None:
        self.unscaled[0] = walk.environment.unscaled_reward(result[0])
        row = t % len(self.latest.action)
        if t and not row:
            self.callback.call(FULL)
        self.latest.put(row, walk, action, probability, result)

    def counts_episodes(self) -> bool:
        return True

    def stepped(self, done: int, reward: Lanes) -> None:
        self.done[0] = done
        if self.measures:
            self.log.end_step(reward)
            if self.log.is_half_full():
                self.callback.call(METRICS)
        if self.tells_steps:
            self.callback.call(STEP)

    def episode_ended(self) -> None:
        if self.tells_episodes:
            self.callback.call(EPISODE)

    def tell(self, event: int) -> int:
        observer, step = self.observer, int(self.done[0])
        if event == FULL:
            self.chunks += [self.rows.copy()] if observer.record else []
            return 0
        if event == METRICS:
            if observer.on_metrics:
                observer.on_metrics(*self.log.take())
            return 0
        listeners = {STEP: observer.on_step, EPISODE: observer.on_episode}
        if listener := listeners.get(event, observer.on_checkpoint):
            transition = self.rows[(step - 1) % len(self.rows)].copy() if step else None
            weights = self.weights[0, event] if event >= 0 else None
            listener(Event(self.runs[0], step, *self.tally.so_far(0), transition, weights))
        return super().tell(event) if event >= 0 else 0

    def finish(self) -> Iterator[Learned]:
        if self.online and self.observer.record:
            rest = self.rows[: self.done[0] - len(self.chunks) * len(self.rows)]
            self.observer.record(self.runs[0], self.journal.added_to(joined([*self.chunks, rest])))
        return super().finish()


def _without_constants(part: Any) -> None:
    """Make its constants plain numbers, so that its type is the same whatever their values."""
    if isinstance(part, tuple):
        for member in part:
            _without_constants(member)
    elif isinstance(part, Struct):
        for name, value in vars(part).items():
            if isinstance(value, Constant):
                setattr(part, name, int(value))
            _without_constants(value)


def recorder_for(training: Training, *arguments: Any) -> Recorder:
    """A `Recorder` with these arguments, of the kind that the training's observer needs."""
    follows = training.observer and training.observer.follows_cells
    return (Narrator if follows else Recorder)(training, *arguments)
