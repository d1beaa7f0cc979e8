"""Q-learning and SARSA, linear in their features and so tabular with `one_hot`."""

from typing import Literal

import numpy as np

from pipeline.component import NonNegative, Unit
from pipeline.features.base import Observation
from pipeline.kernels.compiled import Constant
from pipeline.kernels.lanes import Lanes, Rows
from pipeline.kernels.maths import any_lane, maximum, where, whole
from pipeline.kernels.metrics import metric
from pipeline.kernels.sparse import FeatureVector
from pipeline.learners.block import Block, Transition
from pipeline.learners.schedules.base import Schedule, clock
from pipeline.learners.stepwise import InitialWeights, StepLearner
from pipeline.policies.linear import Greedy


class Control(StepLearner):
    """Acts epsilon-greedily, breaks ties at random, and is evaluated greedily.

    delta = r + g' (value of the next state) - q(s, a)
    z = g lambda z + x in a's block; a replacing trace is x there, wherever x is not 0
    w += alpha delta z
    """

    evaluated_as = Greedy
    keeps_traces = False

    alpha: NonNegative
    gamma: Unit
    epsilon: Unit = 0.1
    lambda_: Unit = 0.0
    trace: Literal["accumulating", "replacing"] = "accumulating"
    initial_weights: InitialWeights = None
    alpha_schedule: Schedule | None = None
    epsilon_schedule: Schedule | None = None

    def setup(self, block: Block) -> None:
        self.step_size = self.features.per_feature(self.alpha)
        long, replaces = self.keeps_traces and bool(np.any(self.lambda_)), self.trace == "replacing"
        self.weights = block.traced_weights(self.features, block.actions, long, replaces)
        block.initialize(self.weights, self.initial_weights)
        self.now = Greedy(self.features, self.weights, block.actions)
        self.ahead = self.now.twin()
        self.pair = block.pair(self.features, self.now.x, self.ahead.x)
        # Online, `behave` has just found the action values on one side of each transition.
        self.values = block.values(block.actions)
        self.has_values = Constant(block.online and type(self).behave is Control.behave)
        self.alpha_clock = clock(self.alpha_schedule)
        self.epsilon_clock = clock(self.epsilon_schedule)

    def behave(self, observation: Observation) -> Rows:
        self.pair.look_ahead(observation)
        top, pi, actions = self.ahead.preferences(), self.ahead.pi, self.ahead.actions
        for action in range(actions):
            self.values[action] = pi[action]
        self.ahead.normalize(top)
        return self.ahead.explore(self.epsilon * min(max(self.epsilon_clock.factor(), 0.0), 1.0))

    def update(self, transition: Transition) -> None:
        self.pair.look(transition.observation)
        self.pair.look_ahead(transition.next_observation)
        g = where(transition.first, 0.0, self.gamma)
        next_g = where(transition.terminated, 0.0, self.gamma)
        q = self.value(self.now.x, transition.action, not self.looks_ahead)
        delta = transition.reward + next_g * self.next_value(transition) - q
        metric("td_error", delta)
        decay = self.fading(g * self.lambda_, q)
        step = self.step_size * self.alpha_clock.factor() * delta
        if any_lane(self.lambda_ > 0.0):
            self.weights.follow_trace(decay, self.now.x, transition.action, step)
        else:
            self.weights.add(step, self.now.x, transition.action)
        self.pair.move_on(transition.next_observation)
        self.alpha_clock.tick()
        self.epsilon_clock.tick()

    def value(self, x: FeatureVector, action: int, behaved: bool) -> Lanes:
        """q(x, action). `behaved` is whether x is the side at which an online learner last acted."""
        return self.values[action] if behaved and self.has_values else self.weights.dot(x, action)

    def next_value(self, transition: Transition) -> Lanes:
        raise NotImplementedError

    def fading(self, usual: Lanes, q: Lanes) -> Lanes:
        """The trace's decay, given g lambda and the value of the action that was taken."""
        return usual


class QLearning(Control):
    """Watkins's Q(lambda): the next value is the greatest, and exploring cuts the trace."""

    name = "q_learning"

    def next_value(self, transition: Transition) -> Lanes:
        return self.ahead.preferences()

    def fading(self, usual: Lanes, q: Lanes) -> Lanes:
        return where(q >= self.now.preferences(), usual, 0.0) if any_lane(usual > 0.0) else usual


class Sarsa(Control):
    """SARSA(lambda): the next action's value, or the expected value where there is none."""

    name = "sarsa"
    looks_ahead = keeps_traces = True

    def next_value(self, transition: Transition) -> Lanes:
        none = transition.next_action < 0
        value = self.value(self.ahead.x, whole(maximum(transition.next_action, 0)), True)
        if any_lane(none):
            pi, expected = self.behave(transition.next_observation), 0.0
            for action in range(self.ahead.actions):
                expected += pi[action] * self.weights.dot(self.ahead.x, action)
            value = where(none, expected, value)
        return value
