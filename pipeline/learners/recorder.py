"""What is recorded of cells while they learn: checkpoints, divergence, episodes and events.

Every learner's loop reports to a `Recorder`, whether its weights are linear or a net's.
"""

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.environments.base import statistics_size
from pipeline.environments.stepping import Result, Stepper
from pipeline.experience.transitions import STATISTICS, Journal, Transitions, joined, row_dtype
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Constant, Struct
from pipeline.kernels.lanes import Lanes, Mask, Rows
from pipeline.kernels.maths import any_lane, where
from pipeline.kernels.metrics import MetricLog
from pipeline.learners.base import Curves, Learned, Training
from pipeline.learners.block import Block
from pipeline.learners.observer import Event, Observer

MOST_EPISODES = 2_000_000
"""Later episodes of a run are learned from, but not recorded."""
SERIES = ("episode_reward", "episode_length")
EPISODES, REWARD, LENGTH, METRICS = range(4)
"""Rows of `Tally.sums`. A learner's own metrics follow from the last."""
CHUNK_BYTES = 2**22
METRIC_CALLS = 2**17
STEP, EPISODE, ROWS_FULL, LOG_FULL = -1, -2, -3, -4
"""Events that compiled code tells Python of. A checkpoint goes by its number."""


class Tally(Struct):
    """`sums[row, lane]` holds the number of finished episodes, and the present episode's totals.

    The caller adds to them. The totals of the first `room` episodes of each of `cells` lanes can
    be recorded; later episodes are learned from all the same. The caller also adds each reward to
    `earned[0, lane]`. At each checkpoint, `rates` and `returns` (cells, checkpoints) get the values
    of the objectives `online_reward` and `training_return`.
    """

    def __init__(
        self, training: Training, width: int, cells: int, room: int, metrics: Sequence[str] = ()
    ) -> None:
        self.names, self.limit = [*SERIES, *metrics], training.episodes or 2**62
        self.sums = Rows(METRICS + len(metrics), width)
        self.recorded = np.empty((cells, min(self.limit, room), len(self.names)))
        self.counts = np.zeros(cells, np.int64)
        self.earned, self.since = Rows(1, width), np.zeros(cells, np.int64)
        self.rates = np.full((cells, len(training.checkpoints)), np.nan)
        self.returns, self.recent = self.rates.copy(), np.zeros((cells, 2))
        """`recent` is the number and the total return of the episodes since the last checkpoint."""

    def record(self, lane: int) -> None:
        """Keep the totals of the episode that has just ended in this lane."""
        self.recent[lane, 0] += 1.0
        self.recent[lane, 1] += self.sums[REWARD, lane]
        episode = self.counts[lane]
        if episode < self.recorded.shape[1]:
            for field in range(self.recorded.shape[2]):
                self.recorded[lane, episode, field] = self.sums[REWARD + field, lane]
            self.counts[lane] += 1

    def checkpoint(self, lane: int, checkpoint: int, done: int) -> None:
        """Keep the values since the last one. One without steps or episodes repeats its neighbour's."""
        if self.recent[lane, 0]:
            self.returns[lane, checkpoint] = self.recent[lane, 1] / self.recent[lane, 0]
        elif self.counts[lane]:
            self.returns[lane, checkpoint] = self.returns[lane, checkpoint - 1]
        else:
            self.returns[lane, checkpoint] = self.sums[REWARD, lane]
        self.recent[lane, 0], self.recent[lane, 1] = 0.0, 0.0
        if done > self.since[lane]:
            self.rates[lane, checkpoint] = self.earned[0, lane] / (done - self.since[lane])
        elif checkpoint:
            self.rates[lane, checkpoint] = self.rates[lane, checkpoint - 1]
        if checkpoint == 1:
            self.rates[lane, 0] = self.rates[lane, 1]
        self.earned[0, lane], self.since[lane] = 0.0, done

    def so_far(self, lane: int) -> tuple[int, float, int]:
        """The finished episodes, and the present one's reward and length, as an `Event` has them."""
        episodes, reward, length = self.sums.array[:METRICS, lane].tolist()
        return int(episodes), reward, int(length)

    def curves(self, lanes: slice) -> Curves:
        return {"online_reward": self.rates[lanes], "training_return": self.returns[lanes]}

    def series(self, lanes: slice) -> dict[str, np.ndarray]:
        """Each (lanes, episodes), padded with NaN. Metrics are averaged over an episode's steps."""
        counts = self.counts[lanes]
        happened = np.arange(counts.max())[:, None] < counts[:, None, None]
        totals = np.where(happened, self.recorded[lanes, : counts.max()], np.nan)
        totals[..., len(SERIES) :] /= totals[..., 1, None]
        return dict(zip(self.names, np.moveaxis(totals, -1, 0), strict=True))


class Recorder(Struct):
    """Lane k holds a cell of run `runs[k]`. It is `running` until it diverges or has its episodes."""

    def __init__(
        self, training: Training, runs: list[int], block: Block, shape: tuple[int, ...],
        dtype: Any = np.float64, metrics: Sequence[str] = (), most_episodes: int = MOST_EPISODES,
    ) -> None:  # fmt: skip
        """`shape` and `dtype` are those of one checkpoint's weights.

        `metrics` name further totals of an episode, which the loop adds to `tally.sums`.
        """
        self.training = training
        self.runs, self.steps, self.nan_flag = runs, training.checkpoints, block.nan_flag
        self.weights = np.empty((len(runs), len(self.steps), *shape), dtype)
        self.diverged_at = np.full(len(runs), -1)
        self.running = Rows(1, block.width)
        self.running.array[0, : len(runs)] = 1.0

        self.online, self.ended = Constant(block.online), Rows(1, block.trajectories)
        room = min(block.steps, most_episodes) * block.online
        self.tally = Tally(training, block.trajectories, len(runs), room, metrics)
        self.unscaled = Rows(1, block.trajectories)
        # Such an environment plays one episode at a time, so online it has a single cell.
        self.reads_statistics = bool(block.online and statistics_size(training.environment))
        self.statistics: dict[int, np.ndarray] = {}

        self.observer = training.observer or Observer()
        # Through a weak reference, so that the weights are freed without a garbage collection.
        this = weakref.proxy(self)
        self.callback = Callback(lambda event: this.tell(event))
        listens = self.observer.on_checkpoint or self.observer.on_progress
        self.tells_checkpoints = bool(listens) or self.reads_statistics

    def run(self, loop: Callable[..., None], learner: Any, experience: Any) -> None:
        """Learn, with one of the two `loops`."""
        loop(learner, experience, self)

    def listening(self) -> contextlib.AbstractContextManager[None]:
        """A loop that is not called through `run` runs within this."""
        return contextlib.nullcontext()

    def keep(
        self, t: int, stepper: Stepper, action: Any, probability: Lanes, result: Result
    ) -> None:
        """Call with each online transition."""
        self.unscaled[0] = stepper.environment.unscaled_reward(result[0])

    def step(self, done: int, reward: Lanes, last: Mask, checkpoint: int, learner: Any) -> bool:
        """Call after each update, with the checkpoint that comes next. Returns whether to go on."""
        stops = self.nan_flag[0] != 0.0
        if self.counts_episodes():
            score = self.unscaled[0] if self.online else reward
            self.tally.sums[REWARD] += score
            self.tally.sums[LENGTH] += 1.0
            self.tally.earned[0] += score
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
        for row in range(REWARD, REWARD + self.tally.recorded.shape[2]):
            self.tally.sums[row] = where(last, 0.0, self.tally.sums[row])

    def stop(self, lane: int, done: int, checkpoint: int, learner: Any) -> None:
        """Its remaining checkpoints hold its last weights, or NaN after a divergence."""
        self.running[0, lane], sound = 0.0, self.nan_flag[0, lane] == 0.0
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

    def store(self, checkpoint: int, weights: np.ndarray, diverged_at: int) -> None:
        """`checkpoint`, for a single cell that learns from stored experience in plain Python."""
        self.weights[0, checkpoint] = weights if diverged_at < 0 else np.nan
        self.diverged_at[0] = diverged_at
        self.tell(checkpoint)

    def tell(self, checkpoint: int) -> int:
        if self.reads_statistics:
            self.statistics[checkpoint] = self.training.environment.running_statistics.read()
        if self.observer.on_progress:
            self.observer.on_progress(len(self.runs))
        return 0

    def finish(self) -> Iterator[Learned]:
        for run, own in itertools.groupby(range(len(self.runs)), self.runs.__getitem__):
            lanes = list(own)
            cells = slice(lanes[0], lanes[-1] + 1)
            series = self.tally.series(cells) if self.online else {}
            curves = self.tally.curves(cells) if self.online else {}
            statistics = self._statistics(run, len(lanes))
            yield Learned(
                run, self.weights[cells], self.diverged_at[cells], series, curves, statistics
            )

    def _statistics(self, run: int, cells: int) -> np.ndarray | None:
        """(cells, checkpoints, numbers). Stored experience has those that held after each row."""
        environment, experience = self.training.environment, self.training.experience
        if self.reads_statistics:
            return np.array([list(self.statistics.values())])
        if not (statistics_size(environment) and experience):
            return None
        later = experience(run)[STATISTICS][self.steps[1:] - 1]
        return np.tile(np.vstack([environment.running_statistics.read(), later]), (cells, 1, 1))


class ObservedRecorder(Recorder):
    """Follows one cell, and tells an observer of its steps, episodes, checkpoints and metrics."""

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
        self.tell(LOG_FULL)

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return self.journal.kept() if self.observer.record else super().listening()

    def keep(
        self, t: int, stepper: Stepper, action: Any, probability: Lanes, result: Result
    ) -> None:
        self.unscaled[0] = stepper.environment.unscaled_reward(result[0])
        row = t % len(self.latest.action)
        if t and not row:
            self.callback.call(ROWS_FULL)
        self.latest.put(row, stepper, action, probability, result)

    def counts_episodes(self) -> bool:
        return True

    def stepped(self, done: int, reward: Lanes) -> None:
        self.done[0] = done
        if self.measures:
            self.log.end_step(reward)
            if self.log.is_half_full():
                self.callback.call(LOG_FULL)
        if self.tells_steps:
            self.callback.call(STEP)

    def episode_ended(self) -> None:
        if self.tells_episodes:
            self.callback.call(EPISODE)

    def tell(self, event: int) -> int:
        observer, step = self.observer, int(self.done[0])
        if event == ROWS_FULL:
            self.chunks += [self.rows.copy()] if observer.record else []
            return 0
        if event == LOG_FULL:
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
    return (ObservedRecorder if follows else Recorder)(training, *arguments)
