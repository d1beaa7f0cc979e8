"""A cohort's environments, stepped together in compiled code."""

import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.environments.walk import Walk
from pipeline.experience.transitions import Transitions, transition_dtype
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct, kernel
from pipeline.kernels.lanes import Rows
from pipeline.learners.neural.cell_group import Cohort
from pipeline.learners.observer import Event
from pipeline.policies.linear import sample

SERIES = ("episode_reward", "episode_length", "actor_loss", "critic_loss", "entropy")
REWARD, LENGTH, MARKS = 0, 1, 2
MOST_EPISODES = 100_000
"""Later episodes of a run are learned from, but not recorded."""


def _aligned(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, which JAX reads without copying."""
    size = int(np.prod(shape))
    return Rows(size // 2 + 1, 1).array.ravel().view(np.float32)[:size].reshape(shape)


def _own(environment: Environment) -> Environment:
    """Another instance, if this one can play only one episode at a time."""
    if environment.explicit_state:
        return environment
    values = {key: getattr(environment, p.attribute) for key, p in environment.parameters().items()}
    return Environment.create({"name": environment.name, **values})


class Crowd(Struct):
    """Every `live` lane takes one step at a time, and writes it on a tape of `tape` steps."""

    def __init__(self, cohort: Cohort, tape: int) -> None:
        training, width, observer = cohort.training, cohort.width, cohort.observer
        environment, dimensions = training.environment, training.environment.space.dimensions
        walks = [Walk(_own(environment), stream(training.seed, r, "online")) for r in cohort.runs]
        self.walks = tuple(walks + walks[-1:] * (width - cohort.count))
        self.live, self.diverged_at = np.arange(width) < cohort.count, cohort.diverged_at

        self.seen, self.chances = _aligned(width, dimensions), _aligned(width, environment.actions)
        self.pi = Rows(environment.actions, 1)
        self.observations = _aligned(width, tape + 1, dimensions)
        self.actions, self.rewards = _aligned(width, tape), _aligned(width, tape)
        self.written, self.ready = np.zeros((2, width), np.int32)
        self.terminated, self.ended = np.zeros((2, width), bool)
        self.marks = np.zeros((width, len(SERIES) - MARKS), np.float32)

        self.most_episodes = training.episodes or 2**62
        self.steps, self.episodes = np.zeros((2, width), np.int64)
        self.tally = np.zeros((width, len(SERIES)))
        room = min(self.most_episodes, int(training.checkpoints[-1]), MOST_EPISODES)
        self.series = np.empty((cohort.count, len(SERIES), room))

        self.rows = np.zeros(width, transition_dtype(dimensions))
        self.latest = Transitions(self.rows)
        self.tells = bool(observer.on_step or observer.on_episode or observer.record)

    def look(self, lane: int, walk: Walk) -> None:
        if walk.look():
            for field in range(self.tally.shape[1]):
                self.tally[lane, field] = 0.0
        for d in range(len(walk.observation)):
            self.seen[lane, d] = self.observations[lane, self.written[lane], d] = walk.observation[
                d
            ]

    def step(self, lane: int, walk: Walk) -> None:
        self.steps[lane] += 1
        for action in range(self.chances.shape[1]):
            self.pi[action] = self.chances[lane, action]
        if not np.isfinite(self.pi[0]):
            self.live[lane], self.diverged_at[lane] = False, self.steps[lane]
            return
        action, t = sample(self.pi, self.chances.shape[1], walk.rng.random()), self.written[lane]
        result = reward, terminated, truncated = walk.step(action)
        self.latest.put(lane, walk, action, self.pi[action], result)
        self.actions[lane, t], self.rewards[lane, t] = action, reward
        self.terminated[lane], self.ended[lane] = terminated, terminated or truncated
        self.tally[lane, REWARD] += reward
        self.tally[lane, LENGTH] += 1
        self.written[lane] += 1
        if self.ended[lane] or t + 1 == self.actions.shape[1]:
            for d in range(len(walk.observation)):
                self.observations[lane, t + 1, d] = walk.next_observation[d]
            self.ready[lane], self.written[lane] = t + 1, 0

    def settle(self, lane: int) -> None:
        """After an update: record the episode if it has ended, with its marks averaged by step."""
        for mark in range(self.marks.shape[1]):
            self.tally[lane, MARKS + mark] += self.marks[lane, mark]
        self.ready[lane], episode = 0, self.episodes[lane]
        if self.ended[lane]:
            for field in range(self.tally.shape[1] if episode < self.series.shape[2] else 0):
                steps = self.tally[lane, LENGTH] if field >= MARKS else 1.0
                self.series[lane, field, episode] = self.tally[lane, field] / steps
            self.episodes[lane] += 1
            self.live[lane] = episode + 1 < self.most_episodes
        if np.isnan(self.marks[lane, 0]):
            self.live[lane], self.diverged_at[lane] = False, self.steps[lane]

    def event(self, lane: int, run: int, weights: np.ndarray | None = None) -> Event:
        step, (reward, length) = int(self.steps[lane]), self.tally[lane, :MARKS].tolist()
        transition = self.rows[lane].copy() if step else None
        return Event(run, step, int(self.episodes[lane]), reward, int(length), transition, weights)

    def curves(self, lane: int) -> dict[str, np.ndarray]:
        return dict(zip(SERIES, self.series[lane, :, : self.episodes[lane]], strict=True))


@kernel
def play(crowd: Crowd, steps: int, act: Callback, update: Callback, tell: Callback) -> None:
    """Take this many more steps.

    `act` fills the crowd's `chances` from `seen`. `update` learns from the first `ready[lane]`
    steps of each tape, and fills `marks` with the sums of both losses and the entropy, or with NaN
    after a divergence. If the crowd `tells`, `tell` is given the lane after its every step.
    """
    lanes = len(crowd.diverged_at)
    for _ in range(steps):
        live = ready = False
        for lane in range(lanes):
            if crowd.live[lane]:
                crowd.look(lane, crowd.walks[lane])
                live = True
        if not live:
            return
        act.call(0)
        for lane in range(lanes):
            if crowd.live[lane]:
                crowd.step(lane, crowd.walks[lane])
                ready |= crowd.ready[lane] > 0
        if ready:
            update.call(0)
        for lane in range(lanes):
            if crowd.live[lane]:
                if crowd.ready[lane]:
                    crowd.settle(lane)
                if crowd.tells:
                    tell.call(lane)
