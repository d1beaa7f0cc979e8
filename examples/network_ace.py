"""ACE with a network for its actor, another for its critic, and the follow-on trace."""

from pipeline.plugin import Adam, NetworkLearner, NonNegative, Sizes, Softmax, Unit, metric


class NetworkAce(NetworkLearner):
    """With an interest of 1 in every state:

    F = 1 + g rho_prev F_prev;  M = 1 - eta + eta F
    delta = r + g' v(s') - v(s)
    The critic climbs rho delta (gradient of v(s)), and the actor rho M delta (gradient of ln pi(a|s)).
    """

    name = "network_ace"
    evaluated_as = Softmax
    needs_behaviour_probability = True

    hidden: Sizes = "16"
    alpha_actor: NonNegative
    alpha_critic: NonNegative
    gamma: Unit
    eta: Unit = 1.0

    def setup(self, block):
        shape = {"activation": "tanh", "scale_inputs": "bounds"}
        self.net = block.network(self.hidden, block.actions, **shape)
        self.critic = block.network(self.hidden, 1, batch=2, **shape)
        self.policy, self.carried = self.policy_of(self.net), block.rows()
        self.actor_gradient, self.critic_gradient = self.net.vector(), self.critic.vector()
        self.actor_adam = Adam().over(block, self.net.parameters)
        self.critic_adam = Adam().over(block, self.critic.parameters)

    def behave(self, observation):
        self.policy.at(observation)
        return self.policy.pi

    def update(self, t):
        pi = self.behave(t.observation)
        rho = pi[t.action] / t.behaviour_probability
        followon = 1.0 + (0.0 if t.first else self.gamma * self.carried[0])
        self.carried[0], emphasis = rho * followon, 1.0 - self.eta + self.eta * followon

        self.critic.put(0, t.observation)
        self.critic.put(1, t.next_observation)
        self.critic.forward(2)
        ahead = 0.0 if t.terminated else self.gamma * self.critic.output(0, row=1)
        delta = t.reward + ahead - self.critic.output(0, row=0)
        metric("td_error", delta)
        metric("followon", followon)

        self.critic.set_error(rho * delta, 0, row=0)
        self.critic.backward(1, self.critic_gradient)
        self.critic_adam.ascend(self.alpha_critic, self.critic_gradient)

        for k in range(self.net.outputs):
            self.net.set_error(rho * emphasis * delta * ((k == t.action) - pi[k]), k)
        self.net.backward(1, self.actor_gradient)
        self.actor_adam.ascend(self.alpha_actor, self.actor_gradient)
