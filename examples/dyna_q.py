"""Dyna-Q (Sutton, 1990), whose model is a memory of the transitions that it has met."""

from pipeline.plugin import Count, Greedy, NonNegative, StepLearner, Unit, where


class DynaQ(StepLearner):
    """Q-learning on each real transition, and then on `planning` remembered ones.

    q(s, a) += alpha (r + g' max q(s') - q(s, a))

    The original remembers one outcome for each state and action, and draws those evenly. Drawing
    from all transitions is also right where outcomes are random.
    """

    name = "dyna_q"
    evaluated_as = Greedy

    alpha: NonNegative
    gamma: Unit = 0.95
    epsilon: Unit = 0.1
    planning: Count = 5
    memory: Count = 10_000

    def setup(self, block):
        self.weights = block.weights(self.features, block.actions)
        self.step_size = self.features.per_feature(self.alpha)
        self.greedy = Greedy(self.features, self.weights, block.actions)
        self.x, self.model = self.features.vector(), block.buffer(self.memory)

    def behave(self, observation):
        self.greedy.at(observation)
        return self.greedy.explore(self.epsilon)

    def update(self, transition):
        self.model.add(transition)
        self.learn(transition)
        for _ in range(self.planning):
            self.learn(self.model.get(self.model.draw()))

    def learn(self, t):
        self.features.encode(t.next_observation, self.greedy.x)
        ahead = where(t.terminated, 0.0, self.gamma) * self.greedy.preferences()
        self.features.encode(t.observation, self.x)
        delta = t.reward + ahead - self.weights.dot(self.x, t.action)
        self.weights.add(self.step_size * delta, self.x, t.action)
