"""Evaluation through the notebook API, beside one episode at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import pipeline
from benchmarks.learning import WORLDS, learner
from benchmarks.measuring import Row, fastest
from pipeline.kernels.compiled import kernel

EPISODES, MAX_STEPS = 50, 1000


@kernel
def _plain(environment, features, x, theta, pi, rng, episodes):
    """The plain Numba peer's loop, on our compiled dynamics and features. Returns its steps."""
    steps = 0
    for _ in range(episodes):
        state = environment.start(rng)
        for _ in range(MAX_STEPS):
            features.encode(environment.observe(state), x)
            top, total = -np.inf, 0.0
            for a in range(len(pi)):
                preference = 0.0
                for k in range(x.active):
                    preference += theta[a, x.indices[k]] * x.value(k)
                pi[a], top = preference, max(top, preference)
            for a in range(len(pi)):
                total += math.exp(pi[a] - top)
                pi[a] = total
            draw, action = rng.random() * total, 0
            for a in range(len(pi) - 1):
                action += draw >= pi[a]
            state, _, terminated = environment.step(state, action, environment.noise(rng))
            steps += 1
            if terminated:
                break
    return steps


def trained(world: str, settings: int, objective: str) -> Any:
    evaluation = {"objectives": objective, "episodes": EPISODES, "max_steps": MAX_STEPS}
    keys = {
        "experience": "uniform",
        "steps": 30_000,
        "checkpoint_every": 3000,
        "evaluation": evaluation,
    }
    rule = learner("tdrc", "direct", settings, 0) | {"alpha_critic": 0.05}
    return pipeline.run(learner=rule, progress=False, **WORLDS[world], **keys)


def plain_rate(runs: Any) -> float:
    """Episodes per second on the checkpoints of up to seven settings, evenly spaced."""
    environment, rng = runs.experiment.source.environment, np.random.default_rng(0)
    features = runs.grid.variants[0].family(environment).features
    x, pi = features.vector(), np.zeros(environment.actions)
    settings = np.unique(np.linspace(0, len(runs.settings) - 1, 7).round().astype(int))
    policies = [checkpoint for setting in settings for checkpoint in runs.weights(setting)]
    seconds, _ = fastest(
        lambda: [_plain(environment, features, x, w, pi, rng, EPISODES) for w in policies]
    )
    return len(policies) * EPISODES / seconds


def row(world: str, settings: int = 32, objective: str = "episodic") -> Row:
    runs = trained(world, settings, objective)
    rate = settings * len(runs.steps) * EPISODES / fastest(runs.returns)[0]
    name = f"Evaluate {world}: {objective}, {settings:,} setting{'s' * (settings > 1)}"
    against = "plain Numba" + ", episodic" * (objective != "episodic")
    return Row(name, "episodes", rate, plain_rate(runs), against)


def measure() -> Iterator[Row]:
    for settings in (1, 7, 1000):
        yield row("mountain car", settings)
    for world in list(WORLDS)[1:]:
        yield row(world, 7 if "features)" in world else 32)
    for objective in ("excursions", "alternative_life"):
        yield row("mountain car", objective=objective)
    runs = trained("gridworld, one-hot", 7, "exact")
    rate = 7 * len(runs.steps) / fastest(runs.returns)[0]
    yield Row(
        "Evaluate gridworld: exact",
        "policies",
        rate,
        plain_rate(runs) / EPISODES,
        "plain Numba, 50 episodes each",
    )
