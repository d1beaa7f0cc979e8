"""Peer: the gymnax/PureJaxRL style. jit over scan, vmap over settings and episodes."""

from functools import partial

import jax
import jax.numpy as jnp
from workload import ACTIONS, ACTIVE, FEATURES, LOW, OFFSETS, TILES, TILINGS, WIDTH

jax.config.update("jax_enable_x64", True)


def _learn_one(setting, features, actions, discounts):
    actor, critic, emphasis = setting[:3] / ACTIVE
    decay = setting[3]

    def step(carry, row):
        theta, w, h, z, f, before = carry
        now, nxt, action, after = row
        pi = jax.nn.softmax(theta[now].sum(0))
        rho, followon = pi[action] * ACTIONS, f[now].sum()
        f = f.at[nxt].add(emphasis * (1 + after * rho * followon - f[nxt].sum()))
        delta = -1.0 + after * w[nxt].sum() - w[now].sum()
        z = (z * (rho * before * decay)).at[now].add(rho)
        w = (w + critic * delta * z).at[nxt].add(-critic * after * (1 - decay) * (z @ h))
        h = (h + critic * (delta * z - h)).at[now].add(-critic * h[now].sum())
        theta = theta.at[now].add(
            actor * rho * followon * delta * (jax.nn.one_hot(action, ACTIONS) - pi)
        )
        return (theta, w, h, z, f, after), None

    zeros = jnp.zeros(FEATURES)
    start = (jnp.zeros((FEATURES, ACTIONS)), zeros, zeros, zeros, zeros, 0.0)
    return jax.lax.scan(step, start, (features[:-1], features[1:], actions, discounts))[0][0].T


learn = jax.jit(jax.vmap(_learn_one, in_axes=(0, None, None, None)))


@partial(jax.jit, static_argnums=(1, 2))
def evaluate(policies, episodes, max_steps, key):
    """Episode lengths (policy, episode), in float32; stops when a policy's last episode ends."""
    low, offsets, width = (jnp.asarray(a, jnp.float32) for a in (LOW, OFFSETS, WIDTH))

    def one_policy(arguments):
        theta, key = arguments[0].T.astype(jnp.float32), arguments[1]

        def step(carry):
            x, v, running, lengths, t = carry
            cells = ((jnp.stack([x, v], -1)[:, None] - low + offsets) / width).astype(jnp.int32)
            tiles = cells[..., 0] + (TILES + 1) * (
                cells[..., 1] + (TILES + 1) * jnp.arange(TILINGS)
            )
            pi = jax.nn.softmax(theta[tiles].sum(1) + theta[-1])
            u = draws[t]
            push = (u >= pi[:, 0]).astype(jnp.float32) + (u >= pi[:, 0] + pi[:, 1]) - 1
            v = jnp.clip(v + push * 0.001 - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
            x = jnp.clip(x + v, -1.2, 0.6)
            v = jnp.where((x <= -1.2) & (v < 0), 0, v)
            return x, v, running & ~((x >= 0.5) & (v >= 0)), lengths + running, t + 1

        x = jax.random.uniform(key, (episodes,), jnp.float32, -0.6, -0.4)
        start = (x, jnp.zeros_like(x), jnp.ones(episodes, bool), jnp.zeros(episodes, jnp.int32), 0)
        return jax.lax.while_loop(lambda c: c[2].any() & (c[4] < max_steps), step, start)[3]

    key, other = jax.random.split(key)
    draws = jax.random.uniform(other, (max_steps, episodes), jnp.float32)
    return jax.lax.map(one_policy, (policies, jax.random.split(key, len(policies))))
