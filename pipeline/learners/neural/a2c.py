"""Advantage actor-critic."""

import collections
from typing import Annotated

import numpy as np
from annotated_types import Le

from pipeline.component import Count, NonNegative, Unit
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.kernels.callback import Callback
from pipeline.learners.base import Recipe
from pipeline.learners.neural.base import NeuralLearner, check_held
from pipeline.learners.neural.cell_group import CellGroup
from pipeline.learners.neural.vector_environment import (
    METRIC_NAMES,
    MOST_EPISODES,
    SECONDS,
    VectorEnvironment,
    play,
)


class A2c(NeuralLearner):
    """A separate actor and critic, with one step of Adam after each episode.

    Targets look `n_steps` ahead to a copy of the critic, which moves `tau` of the way to it after
    each update. With `twin` there are two critics, and the smaller value counts. An episode that
    lasts longer than `update_every` steps gets an update after each such stretch.
    """

    name = "a2c"
    # A net's deviation collapses in some states, whose gradients then swamp all others.
    constant_sd = True

    alpha: NonNegative = 0.0005
    gamma: Unit = 0.9
    n_steps: Annotated[Count, Le(1000)] = 5
    tau: Unit = 0.3
    entropy_bonus: NonNegative = 0.00025
    twin: bool = False
    update_every: Annotated[Count, Le(100_000)] = 1000

    @classmethod
    def check(cls, recipe: Recipe, values: np.ndarray, source: Source) -> None:
        if not source.online:
            raise UserError(
                f"a2c learns from its own actions, not from experience {source.name}; use "
                "`experience: online`"
            )
        check_held("update_every", _buffer_steps(recipe, source.environment), source.environment)
        cls.network(recipe, source.environment, outputs=1)

    @classmethod
    def lane_bytes(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> int:
        weights = cls.network(recipe, environment).size * (2 * len(checkpoints) + 16)
        step = environment.space.dimensions + environment.action_dtype.itemsize // 8 + 1
        buffer = (_buffer_steps(recipe, environment) + 1) * step
        series = (2 + len(METRIC_NAMES + SECONDS)) * min(checkpoints[-1], MOST_EPISODES)
        return int(4 * (weights + buffer) + 8 * series)

    @classmethod
    def seconds(cls, recipe: Recipe, environment: Environment, checkpoints: np.ndarray) -> float:
        work = cls.network(recipe, environment).work
        return float(checkpoints[-1] * (5e-6 + 2e-9 * work + 20e-9 * environment.slowness))

    @classmethod
    def learn(cls, group: CellGroup) -> None:
        from pipeline.learners.neural.agents import Agents

        training = group.training
        with group.timing("compiling"):
            envs = VectorEnvironment(group, _buffer_steps(training.recipe, training.environment))
            critic = cls.network(training.recipe, training.environment, outputs=1)
            agents, notifier = Agents(group, envs, critic), _Notifier(group, envs)
            callbacks = Callback(agents.act), Callback(agents.update), Callback(notifier.step)
            play(envs, 0, *callbacks)
        for checkpoint, steps in enumerate(np.diff(training.checkpoints, prepend=0).tolist()):
            agents.start_clock()
            play(envs, steps, *callbacks)
            group.keep(checkpoint, np.array(agents.state.actor))
            for lane in np.flatnonzero(group.diverged_at < 0).tolist():
                envs.tally.checkpoint(lane, checkpoint, envs.steps[lane])
            notifier.checkpoint(checkpoint)
        group.series = list(map(envs.curves, range(group.count)))
        group.online_reward = envs.tally.rates
        group.recorded = {
            lane: np.frombuffer(rows, envs.rows.dtype) for lane, rows in notifier.recorded.items()
        }


def _buffer_steps(recipe: Recipe, environment: Environment) -> int:
    return int(min(recipe.fixed["update_every"], environment.horizon))


class _Notifier:
    """Passes steps, episodes and checkpoints to the observer.

    The events of runs that train side by side are interleaved.
    """

    def __init__(self, group: CellGroup, envs: VectorEnvironment) -> None:
        self.group, self.envs, self.observer = group, envs, group.observer
        self.recorded: dict[int, bytearray] = collections.defaultdict(bytearray)

    def step(self, lane: int) -> int:
        if self.observer.record:
            self.recorded[lane] += self.envs.rows[lane].tobytes()
        on_episode = self.observer.on_episode if self.envs.ended[lane] else None
        for listener in filter(None, (self.observer.on_step, on_episode)):
            listener(self.envs.event(lane, self.group.runs[lane]))
        return 0

    def checkpoint(self, checkpoint: int) -> None:
        if listener := self.observer.on_checkpoint:
            for lane, run in enumerate(self.group.runs):
                listener(self.envs.event(lane, run, self.group.weights[lane, checkpoint]))
