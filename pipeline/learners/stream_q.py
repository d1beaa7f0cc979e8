"""Stream Q(lambda) (Elsayed, Vasan and Mahmood, 2024)."""

from typing import Literal

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Observation
from pipeline.kernels.lanes import Rows
from pipeline.kernels.maths import clip
from pipeline.kernels.metrics import metric
from pipeline.learners.block import Block, Transition
from pipeline.learners.network_learner import NetworkLearner
from pipeline.learners.neural.nets.base import Sizes
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.policies.linear import Greedy


class StreamQ(NetworkLearner):
    """Q(lambda) with a network and no replay. Its steps are bounded, so as not to overshoot.

    delta = r + g' max q(s') - q(s, a)
    z = gamma lambda z + gradient of q(s, a)
    w += alpha delta z / max(1, alpha kappa max(|delta|, 1) |z|_1)
    z = 0 if the episode ended, or a was not greedy

    Unlike its authors, we bootstrap at a time limit, and add no clock to the observation.
    """

    name = "stream_q"
    evaluated_as = Greedy

    hidden: Sizes = "32-32"
    alpha: NonNegative = 1.0
    gamma: Unit = 0.99
    lambda_: Unit = 0.8
    kappa: NonNegative = 2.0
    epsilon: Unit = 0.1
    sparsity: Unit = 0.9
    scale_inputs: Literal["none", "bounds", "running"] = "running"
    scale_rewards: bool = True
    epsilon_schedule: Schedule | None = None

    def setup(self, block: Block) -> None:
        self.net = block.network(
            self.hidden, block.actions, activation="leaky_relu", layer_norm=True,
            scale_inputs=self.scale_inputs, sparsity=self.sparsity,
        )  # fmt: skip
        self.ahead, self.z, self.greedy = (
            self.net.twin(),
            self.net.vector(),
            self.policy_of(self.net),
        )
        self.was_greedy = block.rows()
        self.has_values = block.online and type(self).behave is StreamQ.behave
        self.u, self.us = block.rows(), block.running_mean()
        self.epsilon_clock = clock(self.epsilon_schedule)

    def behave(self, observation: Observation) -> Rows:
        self.greedy.at(observation)
        return self.greedy.explore(self.epsilon * clip(self.epsilon_clock.factor(), 0.0, 1.0))

    def update(self, transition: Transition) -> None:
        net, ahead, goes_on = self.net, self.ahead, 1 - transition.first
        if not self.has_values:  # or else `behave` has just computed them
            net.at(transition.observation)
        net.observe(transition)
        ahead.at(transition.next_observation)
        reward = transition.reward
        if self.scale_rewards:
            self.u[0] = goes_on * self.gamma * self.u[0] + reward
            self.us.add(self.u[0])
            reward /= self.us.deviation()

        q, next_g = net.output(transition.action), self.gamma * (1 - transition.terminated)
        delta = reward + next_g * ahead.output(ahead.best()) - q
        net.set_error(1.0, transition.action)
        net.backward(1, self.z, goes_on * self.was_greedy[0] * self.gamma * self.lambda_)
        bound = self.alpha * self.kappa * max(abs(delta), 1.0) * self.z.l1_norm()
        step_size = self.alpha / max(1.0, bound)
        net.parameters.add(step_size * delta, self.z)
        self.was_greedy[0] = q >= net.output(net.best())
        metric("td_error", delta)
        metric("action_value", q)
        metric("step_size", step_size)
        self.epsilon_clock.tick()
