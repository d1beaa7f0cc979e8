"""The baseline for learning: the plain Numba peer's loop, for any rule and any sizes.

Like the peer it takes one setting at a time, with fastmath, on features that are encoded
beforehand. Its traces are dense, unless lambda is 0.
"""

import functools
from collections.abc import Callable

import numpy as np
from numba import njit

FAST = {"fastmath": True, "error_model": "numpy"}


@njit(inline="always", **FAST)
def dot(w, index, value):
    total = 0.0
    for k in range(len(index)):
        total += w[index[k]] * value[k]
    return total


@njit(inline="always", **FAST)
def add(w, step, index, value):
    for k in range(len(index)):
        w[index[k]] += step * value[k]


@njit(inline="always", **FAST)
def softmax(theta, index, value, pi):
    top, total = -1e300, 0.0
    for a in range(len(pi)):
        pi[a] = dot(theta[a], index, value)
        top = max(top, pi[a])
    for a in range(len(pi)):
        pi[a] = np.exp(pi[a] - top)
        total += pi[a]
    for a in range(len(pi)):
        pi[a] /= total


@functools.cache
def ace(critic: str, emphasis: str) -> Callable[..., np.ndarray]:
    """With the all-actions actor for gq."""
    gq, etd, beta = critic == "gq", critic == "etd", float(critic == "tdrc")
    direct, ideal = emphasis == "direct", emphasis == "ideal"

    @njit(**FAST)
    def learn(index, value, action, reward, ends, actions, size, alpha, decay):
        theta, f = np.zeros((actions, size)), np.zeros(size)
        w, h, z = np.zeros((3, actions if gq else 1, size))
        flat_w, flat_h, flat_z = w.ravel(), h.ravel(), z.ravel()
        pi, other, q = np.zeros((3, actions))
        other[0], g, carried, start = 1.0, 0.0, 0.0, 0
        for t in range(len(action) - 1):
            i, v, next_i, next_v, a = index[t], value[t], index[t + 1], value[t + 1], action[t]
            next_g, own = 0.0 if ends[t] else 0.95, a if gq else 0
            softmax(theta, i, v, pi)
            rho, followon = pi[a] * actions, 1 + g * carried
            if direct:
                add(f, alpha * (followon - dot(f, i, v)), i, v)
                followon = dot(f, i, v)
            if ideal:
                followon = 1.0
                for old in range(start, t):
                    softmax(theta, index[old], value[old], q)
                    followon = 1 + 0.95 * q[action[old]] * actions * followon
            carried = rho * followon
            if gq:
                softmax(theta, next_i, next_v, other)
            delta, hx = reward[t] - dot(w[own], i, v), 0.0 if etd else dot(h[own], i, v)
            for b in range(len(w)):
                delta += next_g * other[b] * dot(w[b], next_i, next_v)
            new, zh = rho * (decay + (1 - decay) * followon if etd else 1.0), 0.0
            if decay > 0 or beta:
                for j in range(len(flat_z)):
                    kept = flat_z[j] * rho * g * decay
                    flat_z[j] = kept if abs(kept) > 1e-200 else 0.0
                add(z[own], new, i, v)
                for j in range(len(flat_z)):
                    flat_w[j] += alpha * delta * flat_z[j]
                    if not etd:
                        zh += flat_z[j] * flat_h[j]
                        moved = flat_h[j] + alpha * (delta * flat_z[j] - beta * flat_h[j])
                        flat_h[j] = moved if abs(moved) > 1e-200 else 0.0
            else:
                add(w[own], alpha * delta * new, i, v)
                if not etd:
                    zh = new * hx
                    add(h[own], alpha * delta * new, i, v)
            if not etd:
                add(h[own], -alpha * hx, i, v)
                for b in range(len(w)):
                    add(w[b], -alpha * next_g * (1 - decay) * zh * other[b], next_i, next_v)
            mean = 0.0
            for b in range(actions if gq else 0):
                q[b] = dot(w[b], i, v)
                mean += pi[b] * q[b]
            for b in range(actions):
                direction = pi[b] * (q[b] - mean) if gq else rho * delta * ((b == a) - pi[b])
                add(theta[b], alpha * followon * direction, i, v)
            g, start = next_g, t + 1 if ends[t] else start
        return theta

    return learn


@njit(**FAST)
def control(index, value, action, reward, ends, actions, size, alpha, decay, sarsa):
    w, z = np.zeros((2, actions, size))
    flat_w, flat_z = w.ravel(), z.ravel()
    for t in range(len(action) - 1):
        i, v, next_i, next_v, a = index[t], value[t], index[t + 1], value[t + 1], action[t]
        q, ahead, keep = dot(w[a], i, v), dot(w[action[t + 1]], next_i, next_v), 0.95 * decay
        for b in range(0 if sarsa else actions):
            ahead = max(ahead, dot(w[b], next_i, next_v))
            keep *= decay > 0 and q >= dot(w[b], i, v)
        step = alpha * (reward[t] + (0.0 if ends[t] else 0.95) * ahead - q)
        if decay > 0:
            for j in range(len(flat_z)):
                kept = flat_z[j] * keep
                flat_z[j] = kept if abs(kept) > 1e-200 else 0.0
                flat_w[j] += step * flat_z[j]
            add(z[a], 1.0, i, v)
        add(w[a], step, i, v)
    return w
