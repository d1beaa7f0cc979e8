"""What the loops record of a run: checkpoints, divergence and episodes. It also tells observers."""

import weakref
from typing import Any

import numpy as np

from pipeline.environments.walk import Result, Walk
from pipeline.experience.transitions import Transitions, joined, transition_dtype
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import any_lane, where
from pipeline.learners.base import Learned, Training
from pipeline.learners.block import Block
from pipeline.learners.observer import Event, Observer

MOST_EPISODES = 2_000_000
"""Later episodes of a run are learned from, but not recorded."""

CHUNK_BYTES = 2**22
STEP, EPISODE, FULL = -1, -2, -3
"""Events; checkpoints go by their number."""
STEPS, EPISODES, REWARD, LENGTH = range(4)


class Recorder(Struct):
    def __init__(
        self,
        training: Training,
        run: int,
        block: Block,
        shape: tuple[int, ...],
        replayed: np.ndarray | None,
    ) -> None:
        """`shape` is (settings, actions, features)."""
        self.run, self.steps, self.alarm = run, training.checkpoints, block.alarm
        self.weights = np.empty((shape[0], len(self.steps), *shape[1:]))
        self.diverged_at = np.zeros(shape[0], np.int64)
        self.sound_steps = Rows(1, block.width)

        self.online = replayed is None
        self.most_episodes = training.episodes or 2**62
        self.tally = np.zeros(4)
        room = min(self.most_episodes, block.steps, MOST_EPISODES)
        self.episodes = np.empty((2, room * self.online))

        self.observer = observer = training.observer or Observer()
        self.tells_steps, self.tells_episodes = bool(observer.on_step), bool(observer.on_episode)
        self.tells_checkpoints = bool(observer.on_checkpoint)
        # Through a weak reference, so that the weights are freed without a garbage collection.
        this = weakref.proxy(self)
        self.callback = Callback(lambda event: this._tell(event))
        self.records = self.online and bool(observer.record or observer.on_step)
        dtype = transition_dtype(block.dimensions)
        recorded = np.zeros(
            min(block.steps, CHUNK_BYTES // dtype.itemsize) * self.records + 2, dtype
        )
        self.rows = recorded if replayed is None else replayed
        self.chunks: list[np.ndarray] = []
        self.recorded = Transitions(recorded)

    def keep(self, t: int, walk: Walk, action: int, chance: float, result: Result) -> None:
        if self.records:
            row = t % len(self.recorded.action)
            if t and not row:
                self.callback.call(FULL)
            self.recorded.put(row, walk, action, chance, result)

    def step(self, done: int, reward: float, last: bool) -> bool:
        """Call after each update. Returns whether to go on."""
        sound, tally = self.alarm[0] == 0.0, self.tally
        self.sound_steps[0] += where(sound, 1.0, 0.0)
        tally[STEPS] = done
        tally[REWARD] += reward
        tally[LENGTH] += 1
        if self.tells_steps:
            self.callback.call(STEP)
        if last:
            episode = int(tally[EPISODES])
            if episode < self.episodes.shape[1]:
                self.episodes[0, episode], self.episodes[1, episode] = tally[REWARD], tally[LENGTH]
            tally[EPISODES] += 1
            if self.tells_episodes:
                self.callback.call(EPISODE)
            tally[REWARD] = tally[LENGTH] = 0.0
        return any_lane(sound) and tally[EPISODES] < self.most_episodes

    def checkpoint(self, checkpoint: int, learner: Any) -> None:
        for lane in range(len(self.weights)):
            out = self.weights[lane, checkpoint]
            if self.alarm[0, lane] == 0.0:
                self.diverged_at[lane] = -1
                learner.save(lane, out)
            else:
                self.diverged_at[lane] = self.sound_steps[0, lane] + 1
                for action in range(out.shape[0]):
                    for feature in range(out.shape[1]):
                        out[action, feature] = np.nan
        if self.tells_checkpoints:
            self.callback.call(checkpoint)

    def finish(self) -> Learned:
        series = {}
        if self.online:
            reward, length = self.episodes[:, None, : int(self.tally[EPISODES])].copy()
            series = {"episode_reward": reward, "episode_length": length}
            if self.observer.record:
                rest = self.rows[: int(self.tally[STEPS]) - len(self.chunks) * len(self.rows)]
                self.observer.record(self.run, joined([*self.chunks, rest]))
        return Learned(self.run, self.weights, self.diverged_at, series)

    def _tell(self, event: int) -> int:
        observer, (step, episode, reward, length) = self.observer, self.tally.tolist()
        if event == FULL:
            self.chunks += [self.rows.copy()] if observer.record else []
            return 0
        known = step > 0 and (self.records or not self.online)
        transition = self.rows[(int(step) - 1) % len(self.rows)].copy() if known else None
        weights = self.weights[0, event] if event >= 0 else None
        listeners = {STEP: observer.on_step, EPISODE: observer.on_episode}
        if listener := listeners.get(event, observer.on_checkpoint):
            listener(
                Event(self.run, int(step), int(episode), reward, int(length), transition, weights)
            )
        return 0
