"""What the loops record of a block's cells: checkpoints, divergence and episodes."""

import itertools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.environments.walk import Result, Walk
from pipeline.experience.transitions import Transitions, joined, transition_dtype
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes, Mask, Rows
from pipeline.kernels.maths import any_lane, where
from pipeline.learners.base import Learned, Training
from pipeline.learners.block import Block
from pipeline.learners.episodes import EPISODES, LENGTH, REWARD, Tally
from pipeline.learners.observer import Event, Observer

MOST_EPISODES = 2_000_000
"""Later episodes of a run are learned from, but not recorded."""

CHUNK_BYTES = 2**22
STEP, EPISODE, FULL = -1, -2, -3
"""Events; checkpoints go by their number."""


class Recorder(Struct):
    """Lane k holds a cell of run `runs[k]`. It is `running` until it diverges or has its episodes."""

    def __init__(
        self, training: Training, runs: list[int], block: Block, shape: tuple[int, ...]
    ) -> None:
        """`shape` is that of one checkpoint's weights."""
        self.runs, self.steps, self.alarm = runs, training.checkpoints, block.alarm
        self.weights = np.empty((len(runs), len(self.steps), *shape))
        self.diverged_at = np.full(len(runs), -1)
        self.running = Rows(1, block.width)
        self.running.array[0, : len(runs)] = 1.0

        self.online, self.ended = Constant(block.online), Rows(1, block.trajectories)
        room = min(block.steps, MOST_EPISODES) * block.online
        self.tally = Tally(training, block.trajectories, len(runs), room)

        self.observer = training.observer or Observer()
        # Through a weak reference, so that the weights are freed without a garbage collection.
        this = weakref.proxy(self)
        self.callback = Callback(lambda event: this.tell(event))
        self.tells_checkpoints = bool(self.observer.on_checkpoint or self.observer.on_progress)

    def keep(self, t: int, walk: Walk, action: int, probability: Lanes, result: Result) -> None:
        """Call with each online transition."""

    def step(self, done: int, reward: Lanes, last: Mask, checkpoint: int, learner: Any) -> bool:
        """Call after each update, with the checkpoint that comes next. Returns whether to go on."""
        stops = self.alarm[0] != 0.0
        if self.counts_episodes():
            self.tally.sums[REWARD] += reward
            self.tally.sums[LENGTH] += 1.0
            self.stepped(done)
            if any_lane(last):
                self.end_episodes(last)
                stops = stops | (self.tally.sums[EPISODES] >= self.tally.limit)
        if not any_lane(stops & (self.running[0] > 0.0)):
            return True
        self.running[0] = where(stops, -self.running[0], self.running[0])
        for lane in range(len(self.weights)):
            if self.running[0, lane] < 0.0:
                self.stop(lane, done, checkpoint, learner)
        return any_lane(self.running[0] > 0.0)

    def counts_episodes(self) -> bool:
        return bool(self.online)

    def stepped(self, done: int) -> None:
        pass

    def episode_ended(self) -> None:
        pass

    def end_episodes(self, last: Mask) -> None:
        self.ended[0] = where(last, 1.0, 0.0)
        for lane in range(len(self.weights) if self.online else 0):
            if self.ended[0, lane] * self.running[0, lane]:
                self.tally.record(lane)
        self.tally.sums[EPISODES] += self.ended[0]
        self.episode_ended()
        self.tally.sums[REWARD] = where(last, 0.0, self.tally.sums[REWARD])
        self.tally.sums[LENGTH] = where(last, 0.0, self.tally.sums[LENGTH])

    def stop(self, lane: int, done: int, checkpoint: int, learner: Any) -> None:
        """Its remaining checkpoints hold its last weights, or NaN after a divergence."""
        self.running[0, lane], sound = 0.0, self.alarm[0, lane] == 0.0
        self.diverged_at[lane] = -1 if sound else done
        for later in range(checkpoint, len(self.steps)):
            if sound:
                learner.save(lane, self.weights[lane, later])
            else:
                self.weights[lane, later] = np.nan

    def checkpoint(self, checkpoint: int, learner: Any) -> None:
        for lane in range(len(self.weights)):
            if self.running[0, lane]:
                learner.save(lane, self.weights[lane, checkpoint])
        if self.tells_checkpoints:
            self.callback.call(checkpoint)

    def tell(self, checkpoint: int) -> int:
        if self.observer.on_progress:
            self.observer.on_progress(len(self.runs))
        return 0

    def finish(self) -> Iterator[Learned]:
        for run, own in itertools.groupby(range(len(self.runs)), self.runs.__getitem__):
            lanes = list(own)
            cells = slice(lanes[0], lanes[-1] + 1)
            series = self.tally.series(cells) if self.online else {}
            yield Learned(run, self.weights[cells], self.diverged_at[cells], series)


class Narrator(Recorder):
    """Also tells an observer of the steps and episodes of one cell, and records its transitions."""

    def __init__(
        self, training: Training, runs: list[int], block: Block, shape: tuple[int, ...]
    ) -> None:
        super().__init__(training, runs, block, shape)
        observer, dtype = self.observer, transition_dtype(block.dimensions)
        self.tells_steps, self.tells_episodes = bool(observer.on_step), bool(observer.on_episode)
        self.done = np.zeros(1, np.int64)
        latest = np.zeros(max(min(block.steps, CHUNK_BYTES // dtype.itemsize), 2), dtype)
        self.rows = training.experience(runs[0]) if training.experience else latest
        self.latest, self.chunks = Transitions(latest), list[np.ndarray]()

    def keep(self, t: int, walk: Walk, action: int, probability: Lanes, result: Result) -> None:
        row = t % len(self.latest.action)
        if t and not row:
            self.callback.call(FULL)
        self.latest.put(row, walk, action, probability, result)

    def counts_episodes(self) -> bool:
        return True

    def stepped(self, done: int) -> None:
        self.done[0] = done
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
        listeners = {STEP: observer.on_step, EPISODE: observer.on_episode}
        if listener := listeners.get(event, observer.on_checkpoint):
            transition = self.rows[(step - 1) % len(self.rows)].copy() if step else None
            weights = self.weights[0, event] if event >= 0 else None
            listener(Event(self.runs[0], step, *self.tally.so_far(0), transition, weights))
        return super().tell(event) if event >= 0 else 0

    def finish(self) -> Iterator[Learned]:
        if self.online and self.observer.record:
            rest = self.rows[: self.done[0] - len(self.chunks) * len(self.rows)]
            self.observer.record(self.runs[0], joined([*self.chunks, rest]))
        return super().finish()
