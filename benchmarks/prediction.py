"""Prediction on the Collision task, against a plain Numba loop."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numba import njit

import pipeline
from benchmarks.measuring import Row, fastest
from benchmarks.plain import FAST

STEPS, EVERY, GAMMA = 20_000, 200, 0.9
COLLISION = {
    "environment": "collision",
    "predict": {"policy": [1, 0], "gamma": GAMMA},
    "features": {"name": "random_binary", "size": 6, "active": 3},
    "experience": {"name": "table", "rows": [[1, 0]] * 4 + [[0.5, 0.5]] * 4},
    "steps": STEPS,
    "checkpoint_every": EVERY,
}
# Step sizes at which nothing diverges, since a cell that does stops early.
GRID = {
    "lambda": [0, 0.1, 0.2, 0.3, 0.5, 0.75, 0.9, 1],
    "alpha_critic": {"powers_of_two": [-16, -5]},
}


@functools.cache
def plain(critic: str) -> Callable[..., np.ndarray]:
    """One setting at a time, with fastmath, on dense features and ratios that are made beforehand."""
    emphatic, corrected = critic == "etd", critic == "tdc"

    @njit(**FAST)
    def learn(features, state, next_state, rho, reward, ends, alpha, alpha_h, decay):
        size = features.shape[1]
        w, h, z = np.zeros(size), np.zeros(size), np.zeros(size)
        saved, g, carried = np.zeros((STEPS // EVERY + 1, size)), 0.0, 0.0
        for t in range(STEPS):
            s, next_s, next_g = state[t], next_state[t], 0.0 if ends[t] else GAMMA
            emphasis = 1.0
            if emphatic:
                followon = 1 + g * carried
                emphasis, carried = decay + (1 - decay) * followon, rho[t] * followon
            delta, hx, zh = reward[t], 0.0, 0.0
            for i in range(size):
                delta += w[i] * (next_g * features[next_s, i] - features[s, i])
                z[i] = rho[t] * (g * decay * z[i] + emphasis * features[s, i])
                if corrected:
                    hx, zh = hx + h[i] * features[s, i], zh + h[i] * z[i]
            for i in range(size):
                w[i] += alpha * delta * z[i]
                if corrected:
                    w[i] -= alpha * next_g * (1 - decay) * zh * features[next_s, i]
                    h[i] += alpha_h * (delta * z[i] - hx * features[s, i])
            g = next_g
            if (t + 1) % EVERY == 0:
                saved[(t + 1) // EVERY] = w
        return saved

    return learn


def row(critic: str, runs: int = 4) -> Row:
    """Ours includes generating the experience, and the plain loop does not."""
    learner = {"name": "prediction", "critic": critic} | GRID
    learner |= {"alpha_correction": {"powers_of_two": [-12, -5]}} if critic == "tdc" else {}
    ours, found = fastest(
        lambda: pipeline.run(learner=learner, runs=runs, progress=False, **COLLISION)
    )
    rows, settings = found.experience(), found.settings
    columns = (
        found.family().features.dense(np.arange(8)[:, None]),
        rows["observation"][:, 0].astype(np.uint32),
        rows["next_observation"][:, 0].astype(np.uint32),
        (rows["action"] == 0) / rows["behaviour_probability"],
        rows["reward"].copy(),
        rows["terminated"].copy(),
    )
    second = "alpha_correction" if critic == "tdc" else "alpha_critic"
    each = [(one["alpha_critic"] / 3, one[second] / 3, one["lambda"]) for one in settings]
    theirs, weights = fastest(lambda: [plain(critic)(*columns, *own) for own in each])
    np.testing.assert_allclose(
        [found.weights(n)[:, 0] for n in range(len(each))], weights, rtol=1e-6, atol=1e-9
    )
    steps = len(settings) * STEPS
    name = f"Predict on Collision: {critic}, {len(settings)} settings"
    return Row(name, "steps", runs * steps / ours, steps / theirs, "plain Numba")


def measure() -> Iterator[Row]:
    return map(row, ("td", "etd", "tdc"))
