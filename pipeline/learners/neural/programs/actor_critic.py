"""A2C's losses, and the two jitted functions that act and update for every lane."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from pipeline.learners.neural.programs import lanes
from pipeline.learners.neural.programs.network import Network


class Design(NamedTuple):
    """The static argument of `update`: each distinct one is compiled anew."""

    actor: Network
    critic: Network
    n_steps: int

    @property
    def piece(self) -> int:
        """A gradient is summed this many steps at a time, so one program fits any episode."""
        return 8 if len(self.actor.shape) == 3 else 16


class Agent(NamedTuple):
    """A2C's train state: weights as flat vectors, the target critics, and Adam's moments."""

    actor: Any
    critics: tuple[Any, ...]
    target_critics: tuple[Any, ...]
    moments: Any


class RolloutBuffer(NamedTuple):
    """Each lane's latest `lengths[lane]` steps, with one more observation than that."""

    observations: Any
    actions: Any
    rewards: Any
    lengths: Any
    terminated: Any


RATES = ("alpha", "gamma", "tau", "entropy_bonus")


def agent(actor: Any, *critics: Any) -> Agent:
    return Agent(actor, critics, critics, lanes.ADAM.init((actor, critics)))


def values(design: Design, critics: tuple[Any, ...], observations: Any) -> Any:
    return jnp.stack([design.critic.apply(critic, observations)[:, 0] for critic in critics])


def targets(
    design: Design, agent: Agent, buffer: RolloutBuffer, lane: Any, t: Any, gamma: Any
) -> Any:
    """G = r[t] + ... + gamma^(k-1) r[t+k-1] + gamma^k min V_target(s[t+k]), with k = min(n, T - t).

    The last term is left out where s[t+k] is terminal.
    """
    length, ahead = buffer.lengths[lane], jnp.arange(design.n_steps)
    k = jnp.minimum(design.n_steps, length - t)
    rewards = jnp.where(ahead < k[:, None], buffer.rewards[lane, t[:, None] + ahead], 0)
    later = values(design, agent.target_critics, buffer.observations[lane, t + k]).min(axis=0)
    later = jnp.where(buffer.terminated[lane] & (t + k == length), 0, later)
    return (rewards * gamma**ahead).sum(axis=1) + gamma**k * later


def losses(design: Design, weights: Any, observations: Any, actions: Any, returns: Any) -> Any:
    """For each step: -(G - min V(s)) log pi(a|s), the sum of (G - V(s))^2, and pi's entropy."""
    actor, critics = weights
    estimates = values(design, critics, observations)
    advantages = jax.lax.stop_gradient(returns - estimates.min(axis=0))
    head, outputs = design.actor.head, design.actor.apply(actor, observations)
    errors = optax.losses.squared_error(estimates - returns).sum(axis=0)
    return jnp.stack([-advantages * head.log_pi(outputs, actions), errors, head.entropy(outputs)])


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def update(design: Design, agents: Agent, rates: Any, buffer: RolloutBuffer) -> tuple[Agent, Any]:
    """One step of Adam for each lane that has an episode. Returns the sums of `losses` too.

    The loss is a sum over the steps. A mean would give short, lucky episodes more weight, and a
    policy then tends to collapse onto one action.
    """

    def learn(lane: Any, state: tuple[Agent, Any]) -> tuple[Agent, Any]:
        agent, length = state[0], buffer.lengths[lane]
        alpha, gamma, tau, entropy_bonus = rates[lane]
        weights = agent.actor, agent.critics

        def add(piece: Any, sums: Any) -> Any:
            steps = piece * design.piece + jnp.arange(design.piece)
            t = jnp.minimum(steps, length - 1)
            returns = targets(design, agent, buffer, lane, t, gamma)
            taken = buffer.observations[lane, t], buffer.actions[lane, t], returns

            def loss(weights: Any) -> tuple[Any, Any]:
                each = jnp.where(steps < length, losses(design, weights, *taken), 0)
                actor_loss, critic_loss, entropy = each.sum(axis=1)
                return actor_loss + critic_loss - entropy_bonus * entropy, each.sum(axis=1)

            return optax.tree.add(sums, jax.grad(loss, has_aux=True)(weights))

        nothing = optax.tree.zeros_like((weights, state[1]))
        gradient, metrics = jax.lax.fori_loop(0, -(-length // design.piece), add, nothing)
        (actor, critics), moments = lanes.descend(weights, gradient, agent.moments, alpha)
        followers = optax.incremental_update(critics, agent.target_critics, tau)
        sound = jnp.array([jnp.isfinite(array).all() for array in (metrics, actor, *critics)]).all()
        return Agent(actor, critics, followers, moments), jnp.where(sound, metrics, jnp.nan)

    return lanes.each(buffer.lengths > 0, learn, (agents, jnp.zeros((len(rates), 3), jnp.float32)))


@functools.partial(jax.jit, static_argnums=0)
def act(actor: Network, weights: Any, observations: Any, live: Any) -> Any:
    """The policy of each live lane: probabilities, or means and deviations."""

    def outputs(lane: Any, _: Any) -> Any:
        return actor.apply(weights[lane], observations[lane][None])[0]

    return actor.head.pi(
        lanes.each(live, outputs, jnp.zeros((len(live), actor.outputs), jnp.float32))
    )
