"""Generating experience and learning on environments in Python, beside a bare loop of Gymnasium's `step`."""

import functools
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

import pipeline
import pipeline.gym
from benchmarks import commands
from benchmarks.commands import CAR
from benchmarks.learning import POLE, tiles
from benchmarks.measuring import Row, fastest

IDS = {
    "mountain_car": "MountainCar-v0",
    "puddle_world": "offtrace/PuddleWorld-v0",
    "cart_pole": "CartPole-v1",
    "acrobot": "Acrobot-v1",
    "gridworld": "offtrace/Gridworld-v0",
    "aliased_states": "offtrace/AliasedStates-v0",
    "rendezvous": "offtrace/Rendezvous-v0",
    "sandbox": "offtrace/Sandbox-v0",
}
BARE = "a bare Gymnasium loop"
Q = {"name": "q_learning", "alpha": 0.1, "gamma": 0.9}


def bare_rate(id: str, steps: int = 20_000) -> float:
    environment = gymnasium.make(id)
    environment.action_space.seed(0)
    actions = [environment.action_space.sample() for _ in range(steps)]
    actions = [action if np.ndim(action) else int(action) for action in actions]

    def loop() -> None:
        environment.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = environment.step(action)
            if terminated or truncated:
                environment.reset()

    return steps / fastest(loop)[0]


def online_rate(environment: Any, rule: dict[str, Any], steps: int, **keys: Any) -> float:
    run = functools.partial(pipeline.run, environment, rule, steps=steps, progress=False, **keys)
    return steps / fastest(run)[0]


def measure() -> Iterator[Row]:
    study = CAR | {"runs": 300, "steps": 100_000, "learners": {"q": Q}}
    commands.snakemake("generate", study | {"runs": 1}, results="compiling")
    cost = commands.snakemake("generate", study)
    rates = 3e7 / cost.wall, bare_rate("MountainCar-v0")
    yield Row("`snakemake generate`, 300 runs", "steps", *rates, BARE, cost.megabytes)

    for name, id in IDS.items():
        source = pipeline.run(
            name, Q, features="identity", experience="uniform", steps=2, progress=False
        ).experiment.source
        seconds, steps = fastest(lambda source=source: sum(map(len, source.rows(0, 0, 500_000))))
        yield Row(f"Generate {name}", "steps", steps / seconds, bare_rate(id), BARE)

    for id, features in (("Blackjack-v1", "one_hot"), ("CartPole-v1", tiles([4] * 4, 4, **POLE))):
        rate = online_rate(
            {"name": "gymnasium", "id": id}, Q | {"epsilon": 1}, 100_000, features=features
        )
        yield Row(f"Online q_learning on {id}, in Python", "steps", rate, bare_rate(id), BARE)
