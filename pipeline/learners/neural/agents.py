"""Joins A2C's programs to a crowd of environments."""

import time

import numpy as np

from pipeline.learners.neural.cell_group import Cohort
from pipeline.learners.neural.programs import actor_critic, lanes
from pipeline.learners.neural.programs.network import Network
from pipeline.learners.neural.vector_environment import Crowd


class Agents:
    """`act` and `update` are what `crowd.play` calls. `acting` and `updating` sum their seconds."""

    def __init__(self, cohort: Cohort, crowd: Crowd, critic: Network) -> None:
        self.crowd = crowd
        self.design = actor_critic.Design(cohort.actor, critic, cohort.fixed["n_steps"])
        self.rates = lanes.stacked(list(np.transpose([cohort.real[n] for n in actor_critic.RATES])))
        self.tapes = actor_critic.Tapes(
            crowd.observations, crowd.actions, crowd.rewards, crowd.ready, crowd.terminated
        )
        initial = [cohort.initial(cohort.actor, "actor"), cohort.initial(critic, "critic")]
        if cohort.fixed["twin"]:
            initial.append(cohort.initial(critic, "twin"))
        self.state = lanes.stacked(list(map(actor_critic.agent, *initial)))

        # No tape is ready yet, so these calls only compile.
        self.acting = self.updating = 0.0
        self.act(0)
        self.update(0)
        self.acting = self.updating = 0.0

    def act(self, _: int) -> int:
        began, crowd, actor = time.process_time(), self.crowd, self.design.actor
        crowd.chances[:] = actor_critic.act(actor, self.state.actor, crowd.seen, crowd.live)
        self.acting += time.process_time() - began
        return 0

    def update(self, _: int) -> int:
        began = time.process_time()
        self.state, marks = actor_critic.update(self.design, self.state, self.rates, self.tapes)
        self.crowd.marks[:] = marks
        self.updating += time.process_time() - began
        return 0
