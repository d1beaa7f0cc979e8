"""The Gaussian actor in replay, against a plain Numba loop that is checked to learn the same weights."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import njit

import pipeline
from benchmarks.commands import CAR
from benchmarks.measuring import Row, fastest
from benchmarks.plain import FAST, add, dot

STEPS, GAMMA, ALPHA, SETTINGS = 100_000, 0.9, 2**-7, 384
TASKS: dict[str, dict[str, Any]] = {
    "continuous mountain car": CAR | {"environment": "mountain_car_continuous"},
    "pendulum": {
        "environment": "pendulum",
        "features": {"name": "tile_coding", "tiles": [4, 4, 6], "tilings": 8},
    },
}


@functools.cache
def plain(critic: str, learns_sd: bool) -> Callable[..., np.ndarray]:
    """One setting at a time, with fastmath, on features that are encoded beforehand.

    Its emphasis is direct. Its traces are dense, unless lambda is 0.
    """
    corrected = critic == "tdrc"

    @njit(**FAST)
    def learn(index, value, next_index, action, b, reward, terminated, ends, size, alphas, decay):
        theta, f = np.zeros((2, size)), np.zeros(size)
        w, h, z = np.zeros(size), np.zeros(size), np.zeros(size)
        (alpha_actor, alpha), g, carried, sd, slope = alphas, 0.0, 0.0, 1.0, 0.0
        for t in range(STEPS):
            i, v, next_i = index[t], value[t], next_index[t]
            if learns_sd:
                odds = np.exp(dot(theta[1], i, v))
                sd, slope = np.log1p(odds), odds / (1 + odds)
            score = (action[t] - dot(theta[0], i, v)) / sd
            rho = np.exp(-0.5 * score * score) / (np.sqrt(2 * np.pi) * sd * b[t])
            followon = dot(f, i, v)
            change = alpha * (1 + g * carried - followon) * (t > 0)
            add(f, change, i, v)
            followon += change * len(i)
            next_g, hx, zh = 0.0 if terminated[t] else GAMMA, 0.0, 0.0
            delta = reward[t] + next_g * dot(w, next_i, v) - dot(w, i, v)
            if corrected:
                hx = dot(h, i, v)
            if decay > 0 or corrected:
                for k in range(size):
                    kept = rho * g * decay * z[k]
                    z[k] = kept if abs(kept) > 1e-200 else 0.0  # denormal numbers are slow
                add(z, rho, i, v)
                for k in range(size):
                    w[k] += alpha * delta * z[k]
                    if corrected:
                        zh += h[k] * z[k]
                        moved = h[k] + alpha * (delta * z[k] - h[k])
                        h[k] = moved if abs(moved) > 1e-200 else 0.0
            else:
                add(w, alpha * delta * rho, i, v)
            if corrected:
                add(w, -alpha * next_g * (1 - decay) * zh, next_i, v)
                add(h, -alpha * hx, i, v)
            step = alpha_actor * rho * followon * delta / sd
            add(theta[0], step * score, i, v)
            if learns_sd:
                add(theta[1], step * (score * score - 1) * slope, i, v)
            g, carried = 0.0 if ends[t] else GAMMA, rho * followon
        return theta[: 1 + learns_sd]

    return learn


def row(task: str, critic: str, decay: float, sd: float | str) -> Row:
    """Ours includes generating and encoding the experience, and the plain loop does not."""
    learner = {"name": "ace", "actor": "gaussian", "sd": sd, "gamma": GAMMA, "lambda": decay}
    learner |= {"critic": critic, "alpha_critic": ALPHA, "emphasis": "direct"}
    learner |= {"alpha_emphasis": ALPHA, "alpha_actor": np.geomspace(1e-7, 1e-5, SETTINGS).tolist()}
    keys = TASKS[task] | {"experience": "gaussian", "steps": STEPS, "checkpoint_every": STEPS // 2}
    ours, runs = fastest(lambda: pipeline.run(learner=learner, progress=False, **keys))
    rows, features = runs.experience(), runs.family().features
    columns = (
        *features.sparse(rows["observation"]),
        features.sparse(rows["next_observation"])[0],
        rows["action"][:, 0].copy(),
        *(rows[name].copy() for name in ("behaviour_probability", "reward", "terminated")),
        rows["terminated"] | rows["truncated"],
        features.size,
    )
    sample = range(0, SETTINGS, 48)
    each = [features.per_feature(np.r_[runs.settings["alpha_actor"][n], ALPHA]) for n in sample]
    loop = plain(critic, sd == "learned")
    theirs, weights = fastest(lambda: [loop(*columns, tuple(own), decay) for own in each])
    np.testing.assert_allclose([runs.weights(n)[-1] for n in sample], weights, 1e-6, 1e-12)
    assert (runs.diverged_at < 0).all(), "a run that diverges stops early"
    name = f"Learn {task}: {critic}, direct, lambda {decay}, sd {sd}, {SETTINGS} settings"
    return Row(name, "steps", SETTINGS * STEPS / ours, len(each) * STEPS / theirs, "plain Numba")


def measure() -> Iterator[Row]:
    for task in TASKS:
        yield row(task, "tdrc", 0.5, 1)
        yield row(task, "tdrc", 0.5, "learned")
        yield row(task, "td", 0.0, 1)
