"""Cheap tasks whose real runs test the verdicts. Each learner has a grid of 24 settings."""

import numpy as np

from tests.studies import COLLISION, TILES, train

TUNED_ON = ("cliff_walking", "cart_pole", "collision")
"""The constants in pipeline/stats/paired.py were set on these tasks, before the others were run."""


def _control(environment, features, steps, episodes, max_steps, gamma):
    grid = {"alpha": {"powers_of_two": [-5, 0]}, "epsilon": [0.05, 0.2], "lambda": [0, 0.8]}
    learners = {name: {"name": name, "gamma": gamma} | grid for name in ("q_learning", "sarsa")}
    keys = {"features": features, "steps": steps, "checkpoint_every": steps // 5}
    return (
        environment,
        learners,
        keys | {"evaluation": dict(episodes=episodes, max_steps=max_steps)},
    )


_POLE = TILES | {"tiles": [4] * 4, "low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
_CRITIC = {
    "name": "prediction",
    "alpha_critic": {"powers_of_two": [-9, -2]},
    "lambda": [0, 0.5, 0.9],
}
_CLIFF, _LAKE = ({"name": "gymnasium", "id": id} for id in ("CliffWalking-v1", "FrozenLake-v1"))
TASKS = {
    "cliff_walking": _control(_CLIFF, "one_hot", 5000, 2, 100, 1),
    "cart_pole": _control("cart_pole", _POLE, 5000, 2, 200, 0.99),
    "collision": (
        "collision",
        {name: _CRITIC | {"critic": name} for name in ("td", "tdrc", "etd", "vtrace")},
        COLLISION | {"steps": 5000, "checkpoint_every": 250},
    ),
    "frozen_lake": _control(_LAKE, "one_hot", 10_000, 10, 100, 0.99),
    "acrobot": _control("acrobot", TILES | {"tiles": [1, 1, 1, 1, 4, 4]}, 4000, 1, 200, 1),
    "mountain_car": _control("mountain_car", TILES, 7500, 2, 300, 1),
}


def scores(task, runs, labels=None):
    """Each learner's scores (settings, runs). Higher is better, and a failed run has -inf."""
    environment, learners, keys = TASKS[task]
    tables = {}
    for label in labels or learners:
        done = train(environment, learners[label], runs=runs, seed=1, **keys)
        means = done.returns()[:, :, 1:].mean(axis=(2, 3)) * (-1 if "predict" in keys else 1)
        tables[label] = np.where(np.isfinite(means) & (done.diverged_at < 0), means, -np.inf)
    return tables
