"""A vector environment: one environment for each cell of a group, stepped in compiled code."""

import numpy as np

from pipeline.core.streams import stream
from pipeline.environments.base import Environment
from pipeline.environments.walk import Walk
from pipeline.experience.transitions import Transitions, put_action, row_dtype
from pipeline.kernels.callback import Callback
from pipeline.kernels.compiled import Struct, kernel
from pipeline.kernels.lanes import Rows
from pipeline.learners.episodes import EPISODES, LENGTH, METRICS, REWARD, Tally
from pipeline.learners.neural.cell_group import CellGroup
from pipeline.learners.observer import Event
from pipeline.policies.distributions import distribution_for

METRIC_NAMES = ("actor_loss", "critic_loss", "entropy")
SECONDS = ("seconds_environment", "seconds_acting", "seconds_updating")
STEPPING, ACTING, UPDATING = range(3)
TIMES = METRICS + len(METRIC_NAMES)
"""The first of the tally's rows that hold `SECONDS`."""
MOST_EPISODES = 100_000
"""Later episodes of a run are learned from, but not recorded."""


def _aligned(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, which JAX reads without copying."""
    size = int(np.prod(shape))
    return Rows(size // 2 + 1, 1).array.ravel().view(np.float32)[:size].reshape(shape)


def _own_instance(environment: Environment) -> Environment:
    """Another instance, if this one can play only one episode at a time."""
    if environment.explicit_state:
        return environment
    values = {key: getattr(environment, p.attribute) for key, p in environment.parameters().items()}
    return Environment.create({"name": environment.name, **values})


class VectorEnvironment(Struct):
    """Every `live` lane takes one step at a time, and adds it to that lane's rollout buffer.

    The buffer is `observations`, `actions` and `rewards`, and holds up to `capacity` steps. When
    it is full or the episode ends, `ready[lane]` is its number of steps, and an update is due.
    `seconds` holds the CPU time of each activity that is not yet charged to any lane's episode.
    """

    def __init__(self, group: CellGroup, capacity: int) -> None:
        training, width, observer = group.training, group.width, group.observer
        environment, dimensions = training.environment, training.environment.space.dimensions
        walks = [
            Walk(_own_instance(environment), stream(training.seed, r, "online")) for r in group.runs
        ]
        self.walks = tuple(walks + walks[-1:] * (width - group.count))
        self.live, self.diverged_at = np.arange(width) < group.count, group.diverged_at

        self.seen = _aligned(width, dimensions)
        self.distribution = distribution_for(environment)
        self.policies = _aligned(width, self.distribution.size)
        self.pi = Rows(self.distribution.size, 1)
        self.observations = _aligned(width, capacity + 1, dimensions)
        self.actions = _aligned(width, capacity, *environment.action_dtype.shape)
        self.rewards = _aligned(width, capacity)
        self.written, self.ready = np.zeros((2, width), np.int32)
        self.terminated, self.ended = np.zeros((2, width), bool)
        self.metrics = np.zeros((width, len(METRIC_NAMES)), np.float32)

        self.steps, room = np.zeros(width, np.int64), min(training.checkpoints[-1], MOST_EPISODES)
        self.tally = Tally(training, width, group.count, int(room), METRIC_NAMES + SECONDS)
        self.seconds = np.zeros(len(SECONDS))

        self.rows = np.zeros(width, row_dtype(environment))
        self.latest = Transitions(self.rows)
        self.observed = bool(observer.on_step or observer.on_episode or observer.record)

    def look(self, lane: int, walk: Walk) -> None:
        """Observe, starting a new episode if the last one has ended."""
        if walk.look():
            for field in range(REWARD, TIMES + len(self.seconds)):
                self.tally.sums[field, lane] = 0.0
        for d in range(len(walk.observation)):
            self.seen[lane, d] = walk.observation[d]
            self.observations[lane, self.written[lane], d] = walk.observation[d]

    def step(self, lane: int, walk: Walk) -> None:
        """Sample an action from the lane's policy, and take it."""
        self.steps[lane] += 1
        for entry in range(self.policies.shape[1]):
            self.pi[entry] = self.policies[lane, entry]
            if not np.isfinite(self.pi[entry]):
                self.live[lane], self.diverged_at[lane] = False, self.steps[lane]
                return
        action = self.distribution.sample(self.pi, self.distribution.noise(walk.rng))
        t = self.written[lane]
        result = reward, terminated, truncated = walk.step(action)
        self.latest.put(lane, walk, action, self.distribution.probability(self.pi, action), result)
        put_action(self.actions[lane], t, action)
        self.rewards[lane, t] = reward
        self.terminated[lane], self.ended[lane] = terminated, terminated or truncated
        self.tally.sums[REWARD, lane] += reward
        self.tally.earned[0, lane] += reward
        self.tally.sums[LENGTH, lane] += 1.0
        self.written[lane] += 1
        if self.ended[lane] or t + 1 == self.actions.shape[1]:
            for d in range(len(walk.observation)):
                self.observations[lane, t + 1, d] = walk.next_observation[d]
            self.ready[lane], self.written[lane] = t + 1, 0

    def charge(self, activity: int, parts: np.ndarray) -> None:
        """Share an activity's seconds among the lanes' episodes, in proportion to `parts`."""
        total = 0.0
        for part in parts:
            total += part
        for lane in range(len(parts)):
            self.tally.sums[TIMES + activity, lane] += self.seconds[activity] * parts[lane] / total
        self.seconds[activity] = 0.0

    def after_update(self, lane: int) -> None:
        """Add the update's metrics to the episode's, and record the episode if it has ended."""
        for metric in range(self.metrics.shape[1]):
            self.tally.sums[METRICS + metric, lane] += self.metrics[lane, metric]
        self.ready[lane] = 0
        if self.ended[lane]:
            self.tally.record(lane)
            self.tally.sums[EPISODES, lane] += 1.0
            self.live[lane] = self.tally.sums[EPISODES, lane] < self.tally.limit
        if np.isnan(self.metrics[lane, 0]):
            self.live[lane], self.diverged_at[lane] = False, self.steps[lane]

    def event(self, lane: int, run: int, weights: np.ndarray | None = None) -> Event:
        step = int(self.steps[lane])
        transition = self.rows[lane].copy() if step else None
        return Event(run, step, *self.tally.so_far(lane), transition, weights)

    def curves(self, lane: int) -> dict[str, np.ndarray]:
        """A value for each episode: the means of the metrics over its steps, and its seconds."""
        found = {name: row for name, (row,) in self.tally.series(slice(lane, lane + 1)).items()}
        return found | {name: found[name] * found["episode_length"] for name in SECONDS}


@kernel
def play(
    envs: VectorEnvironment, steps: int, act: Callback, update: Callback, notify: Callback
) -> None:
    """Take this many more steps.

    `act` fills `envs.policies` from the observations in `envs.seen`. `update` learns from the
    first `ready[lane]` steps of each buffer, and fills `metrics` with the sums of both losses and
    the entropy, or with NaN after a divergence. If there is an observer, `notify` is given the lane
    after each of its steps. Both `act` and `update` add to `envs.seconds`.
    """
    lanes = len(envs.diverged_at)
    for _ in range(steps):
        live = ready = False
        for lane in range(lanes):
            if envs.live[lane]:
                envs.look(lane, envs.walks[lane])
                live = True
        if not live:
            return
        act.call(0)
        envs.charge(STEPPING, envs.live)
        envs.charge(ACTING, envs.live)
        for lane in range(lanes):
            if envs.live[lane]:
                envs.step(lane, envs.walks[lane])
                ready |= envs.ready[lane] > 0
        if ready:
            update.call(0)
            envs.charge(UPDATING, envs.ready)
        for lane in range(lanes):
            if envs.live[lane]:
                if envs.ready[lane]:
                    envs.after_update(lane)
                if envs.observed:
                    notify.call(lane)
