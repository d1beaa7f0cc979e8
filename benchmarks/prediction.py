"""Prediction, against a plain Numba loop that is checked to learn the same weights."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import njit

import pipeline
from benchmarks.commands import CAR
from benchmarks.measuring import Row, fastest
from benchmarks.plain import FAST, add, dot

STEPS, GAMMA, RUNS = 20_000, 0.9, 8
TASKS: dict[str, dict[str, Any]] = {
    "mountain car": CAR
    | {"predict": {"policy": [0.3, 0.3, 0.4], "gamma": GAMMA}, "experience": "uniform"},
    "Collision": {
        "environment": "collision",
        "predict": {"policy": [1, 0], "gamma": GAMMA},
        "features": {"name": "random_binary", "size": 6, "active": 3},
        "experience": {"name": "table", "rows": [[1, 0]] * 4 + [[0.5, 0.5]] * 4},
    },
}
# Step sizes at which nothing diverges, since a cell that does stops early.
GRID = {
    "lambda": [0, 0.1, 0.2, 0.3, 0.5, 0.75, 0.9, 1],
    "alpha_critic": np.geomspace(2**-16, 2**-5, 48).tolist(),
}


@functools.cache
def plain(critic: str) -> Callable[..., np.ndarray]:
    """One setting at a time, with fastmath, on features and ratios that are worked out beforehand."""
    emphatic, corrected = critic == "etd", critic == "tdc"

    @njit(**FAST)
    def learn(index, value, rho, reward, ends, size, alpha, decay):
        w, h, z = np.zeros(size), np.zeros(size), np.zeros(size)
        g, carried, emphasis = 0.0, 0.0, 1.0
        for t in range(STEPS):
            i, v, next_i, next_v = index[t], value[t], index[t + 1], value[t + 1]
            next_g, fading = 0.0 if ends[t] else GAMMA, rho[t] * g * decay
            delta = reward[t] + next_g * dot(w, next_i, next_v) - dot(w, i, v)
            if emphatic:
                followon = 1 + g * carried
                emphasis, carried = decay + (1 - decay) * followon, rho[t] * followon
            for k in range(size):
                z[k] = fading * z[k] if abs(z[k]) > 1e-100 else 0.0  # denormal numbers are slow
            add(z, rho[t] * emphasis, i, v)
            hx, zh = dot(h, i, v) if corrected else 0.0, 0.0
            for k in range(size):
                w[k] += alpha * delta * z[k]
                if corrected:
                    zh += h[k] * z[k]
                    h[k] += alpha * delta * z[k]
            if corrected:
                add(w, -alpha * next_g * (1 - decay) * zh, next_i, next_v)
                add(h, -alpha * hx, i, v)
            g = next_g
        return w

    return learn


def row(task: str, critic: str) -> Row:
    """Ours includes generating and encoding the experience, and the plain loop does not."""
    learner, keys = {"name": "prediction", "critic": critic} | GRID, TASKS[task]
    learner |= {"alpha_correction": {"times": 1, "of": "alpha_critic"}} if critic == "tdc" else {}
    ours, runs = fastest(
        lambda: pipeline.run(learner=learner, runs=RUNS, steps=STEPS, progress=False, **keys)
    )
    rows, features, sample = runs.experience(), runs.family().features, runs.settings[::5]
    columns = (
        *features.sparse(np.r_[rows["observation"], rows["next_observation"][-1:]]),
        np.take(keys["predict"]["policy"], rows["action"]) / rows["behaviour_probability"],
        rows["reward"].copy(),
        rows["terminated"].copy(),
        features.size,
    )
    each = [(features.per_feature(one["alpha_critic"]), one["lambda"]) for one in sample]
    theirs, weights = fastest(lambda: [plain(critic)(*columns, *own) for own in each])
    learned = [runs.weights(n)[-1, 0] for n in range(0, len(runs.settings), 5)]
    np.testing.assert_allclose(learned, weights, rtol=1e-6, atol=1e-9)
    rate = len(runs.settings) * RUNS * STEPS / ours
    name = f"Predict on {task}: {critic}, {len(runs.settings)} settings"
    return Row(name, "steps", rate, len(each) * STEPS / theirs, "plain Numba")


def measure() -> Iterator[Row]:
    return (row(task, critic) for task in TASKS for critic in ("td", "etd", "tdc"))
