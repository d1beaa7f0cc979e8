"""Joins A2C's programs to a vector environment."""

import time

import numpy as np

from pipeline.learners.neural.cell_group import CellGroup
from pipeline.learners.neural.programs import actor_critic, lanes
from pipeline.learners.neural.programs.network import Network
from pipeline.learners.neural.vector_environment import (
    ACTING,
    STEPPING,
    UPDATING,
    VectorEnvironment,
)


class Agents:
    """`act` and `update` are the callbacks of `play`."""

    def __init__(self, group: CellGroup, envs: VectorEnvironment, critic: Network) -> None:
        self.envs = envs
        self.design = actor_critic.Design(group.actor, critic, group.fixed["n_steps"])
        self.rates = lanes.stacked(list(np.transpose([group.real[n] for n in actor_critic.RATES])))
        self.buffer = actor_critic.RolloutBuffer(
            envs.observations, envs.actions, envs.rewards, envs.ready, envs.terminated
        )
        initial = [group.initial(group.actor, "actor"), group.initial(critic, "critic")]
        if group.fixed["twin"]:
            initial.append(group.initial(critic, "twin"))
        self.state = lanes.stacked(list(map(actor_critic.agent, *initial)))

        # No buffer is ready yet, so these calls only compile.
        self.start_clock()
        self.act(0)
        self.update(0)
        envs.seconds[:] = 0

    def start_clock(self) -> None:
        self.clock = time.process_time()

    def _lap(self, activity: int) -> None:
        before, self.clock = self.clock, time.process_time()
        self.envs.seconds[activity] += self.clock - before

    def act(self, _: int) -> int:
        self._lap(STEPPING)
        envs, actor = self.envs, self.design.actor
        envs.policies[:] = actor_critic.act(actor, self.state.actor, envs.seen, envs.live)
        self._lap(ACTING)
        return 0

    def update(self, _: int) -> int:
        self._lap(STEPPING)
        self.state, metrics = actor_critic.update(self.design, self.state, self.rates, self.buffer)
        self.envs.metrics[:] = metrics
        self._lap(UPDATING)
        return 0
