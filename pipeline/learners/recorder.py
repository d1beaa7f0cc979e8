"""What the loops record of a block's cells: checkpoints, divergence and episodes."""

import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pipeline.environments.walk import Result, Walk
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes, Mask, Rows
from pipeline.kernels.maths import any_lane, where
from pipeline.learners.base import Learned, Training
from pipeline.learners.block import Block
from pipeline.learners.episodes import EPISODES, LENGTH, REWARD, Tally
from pipeline.learners.observer import Observer

MOST_EPISODES = 2_000_000
"""Later episodes of a run are learned from, but not recorded."""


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

    def run(self, loop: Callable[..., None], learner: Any, experience: Any) -> None:
        """Learn, with one of the two `loops`."""
        loop(learner, experience, self)

    def keep(self, t: int, walk: Walk, action: Any, probability: Lanes, result: Result) -> None:
        """Call with each online transition."""

    def step(self, done: int, reward: Lanes, last: Mask, checkpoint: int, learner: Any) -> bool:
        """Call after each update, with the checkpoint that comes next. Returns whether to go on."""
        stops = self.alarm[0] != 0.0
        if self.counts_episodes():
            self.tally.sums[REWARD] += reward
            self.tally.sums[LENGTH] += 1.0
            self.tally.earned[0] += reward
            self.stepped(done, reward)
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

    def stepped(self, done: int, reward: Lanes) -> None:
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
                self.save(lane, later, done, learner)
            else:
                self.weights[lane, later] = np.nan

    def checkpoint(self, checkpoint: int, learner: Any) -> None:
        for lane in range(len(self.weights)):
            if self.running[0, lane]:
                self.save(lane, checkpoint, self.steps[checkpoint], learner)
        if self.tells_checkpoints:
            self.callback.call(checkpoint)

    def save(self, lane: int, checkpoint: int, done: int, learner: Any) -> None:
        learner.save(lane, self.weights[lane, checkpoint])
        if self.online:
            self.tally.checkpoint(lane, checkpoint, done)

    def tell(self, checkpoint: int) -> int:
        if self.observer.on_progress:
            self.observer.on_progress(len(self.runs))
        return 0

    def finish(self) -> Iterator[Learned]:
        for run, own in itertools.groupby(range(len(self.runs)), self.runs.__getitem__):
            lanes = list(own)
            cells = slice(lanes[0], lanes[-1] + 1)
            series = self.tally.series(cells) if self.online else {}
            rates = self.tally.rates[cells] if self.online else None
            yield Learned(run, self.weights[cells], self.diverged_at[cells], series, rates)
