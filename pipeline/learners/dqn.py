"""DQN (Mnih et al., 2015), and Double DQN (van Hasselt, Guez and Silver, 2016)."""

from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge

from pipeline.component import Count, NonNegative, Unit
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import clip
from pipeline.kernels.metrics import metric
from pipeline.learners.block import Block, Transition
from pipeline.learners.network_learner import NetworkLearner
from pipeline.learners.neural.nets.base import Sizes
from pipeline.learners.optimizers.adam import Adam
from pipeline.learners.optimizers.base import Optimizer
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.policies.linear import Greedy


class Dqn(NetworkLearner):
    """Q-learning with a network, on batches from a replay buffer, toward a target network.

    delta = r + g' q_target(s', a') - q(s, a), where a' is best by q_target, or with `double` by q
    The optimizer takes a step down the batch's mean of delta^2 / 2, or of Huber's loss.
    """

    name = "dqn"
    evaluated_as = Greedy

    hidden: Sizes = "32-32"
    alpha: NonNegative = 0.001
    gamma: Unit = 0.99
    epsilon: Unit = 0.1
    batch_size: Count = 32
    buffer_size: Count = 10_000
    target_every: Count = 100
    update_every: Count = 1
    learning_starts: Annotated[int, Ge(0)] = 0
    double: bool = False
    loss: Literal["squared", "huber"] = "squared"
    activation: Literal["relu", "leaky_relu", "tanh"] = "relu"
    layer_norm: bool = False
    scale_inputs: Literal["none", "bounds", "running"] = "none"
    optimizer: Optimizer | None = None
    alpha_schedule: Schedule | None = None
    epsilon_schedule: Schedule | None = None

    def setup(self, block: Block) -> None:
        self.net = block.network(
            self.hidden, block.actions, self.batch_size, self.activation, self.layer_norm,
            self.scale_inputs,
        )  # fmt: skip
        self.target, self.ahead = self.net.copy(), self.net.twin()
        self.greedy, self.gradient = self.policy_of(self.net), self.net.vector()
        self.stepper = (self.optimizer or Adam()).over(block, self.net.parameters)
        self.buffer, self.batch = block.buffer(self.buffer_size), np.zeros(self.batch_size, int)
        self.steepest = 1.0 if self.loss == "huber" else np.inf
        self.alpha_clock = clock(self.alpha_schedule)
        self.epsilon_clock = clock(self.epsilon_schedule)

    def behave(self, observation: Observation) -> Rows:
        self.greedy.at(observation)
        return self.greedy.explore(self.epsilon * clip(self.epsilon_clock.factor(), 0.0, 1.0))

    def update(self, transition: Transition) -> None:
        self.buffer.add(transition)
        self.net.observe(transition)
        steps = self.buffer.added()
        if steps > self.learning_starts and steps % self.update_every == 0:
            self.replay()
        if steps % self.target_every == 0:
            self.target.parameters.assign(self.net.parameters)
        self.alpha_clock.tick()
        self.epsilon_clock.tick()

    def replay(self) -> None:
        for row in range(self.batch_size):
            self.batch[row] = self.buffer.draw()
        for row in range(self.batch_size):
            drawn = self.buffer.get(self.batch[row])
            self.net.put(row, drawn.observation)
            self.target.put(row, drawn.next_observation)
            if self.double:
                self.ahead.put(row, drawn.next_observation)
        self.net.forward(self.batch_size)
        self.target.forward(self.batch_size)
        if self.double:
            self.ahead.forward(self.batch_size)

        sizes, values = 0.0, 0.0
        for row in range(self.batch_size):
            drawn = self.buffer.get(self.batch[row])
            best = self.ahead.best(row) if self.double else self.target.best(row)
            next_g, q = self.gamma * (1 - drawn.terminated), self.net.output(drawn.action, row)
            delta = drawn.reward + next_g * self.target.output(best, row) - q
            slope = clip(delta, -self.steepest, self.steepest)
            self.net.set_error(slope / self.batch_size, drawn.action, row)
            sizes, values = sizes + abs(delta), values + q
        metric("td_error", sizes / self.batch_size)
        metric("action_value", values / self.batch_size)
        self.net.backward(self.batch_size, self.gradient)
        self.stepper.ascend(self.alpha * self.alpha_clock.factor(), self.gradient)
