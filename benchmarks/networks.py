"""The whole `snakemake learn` for DQN and stream Q on cart-pole, beside the JAX peer."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pipeline
from benchmarks import commands
from benchmarks.measuring import Row, fastest

STEPS = 100_000
RUNS = {"dqn 32": 24, "dqn 64": 8, "stream_q 32": 200, "stream_q 64": 100}
"""Each row then takes about 20 s."""
SHAPES = {
    "three layers of 48": ("cart_pole", {"hidden": "48-48-48"}),
    "128-128": ("cart_pole", {"hidden": "128-128"}),
    "a batch of 256": ("cart_pole", {"batch_size": 256}),
    "6 inputs": ("acrobot", {}),
    "18 actions": ("many_actions", {}),
}


def learn(learner: dict[str, Any], runs: int) -> commands.Cost:
    study = {"environment": "cart_pole", "experience": "online", "learners": {"it": learner}}
    for size in {"runs": 1, "steps": 10}, {"runs": runs, "steps": STEPS}:  # the first compiles
        shutil.rmtree("results", ignore_errors=True)
        cost = commands.snakemake("learn", study | size)
    return cost


def rate(environment: str, learner: dict[str, Any], steps: int) -> tuple[float, Any]:
    """Steps per CPU second of a single run in a notebook."""
    seconds, runs = fastest(lambda: pipeline.run(environment, learner, steps=steps, progress=False))
    return steps / seconds, runs


def products(environment: str, learner: dict[str, Any]) -> float:
    """Weights x examples per second, which compares networks of different sizes."""
    steps, runs = rate(environment, learner, 20_000 if learner["name"] == "dqn" else STEPS)
    return steps * sum(w.size for w, _ in runs.layers()) * learner.get("batch_size", 1)


def measure() -> Iterator[Row]:
    from pipeline.environments.cart_pole import CartPole

    commands.run(Path(__file__).with_name("peers") / "deep_jax.py")
    peers = json.loads(Path("output.txt").read_text().splitlines()[-1])
    for key, runs in RUNS.items():
        name, units = key.split()
        learner = {"name": name, "hidden": f"{units}-{units}"}
        cost, title = learn(learner, runs), f"{name} with two layers of {units}"
        swept, peer = runs * STEPS / cost.cpu, "`peers/deep_jax.py`"
        yield Row(f"`snakemake learn`, {title}", "steps", swept, peers[key], peer, cost.megabytes)
        alone, _ = rate("cart_pole", learner, STEPS)
        yield Row(f"A single run of {title}", "steps", alone, swept, "the sweep")

    class ManyActions(CartPole):
        name, actions = "many_actions", 18

    for learner in {"name": "dqn", "batch_size": 32}, {"name": "stream_q"}:
        usual = products("cart_pole", learner)
        for title, (environment, changes) in SHAPES.items():
            if changes.keys() <= learner.keys() | {"hidden"}:
                own = products(environment, learner | changes)
                yield Row(f"{learner['name']} with {title}", "products", own, usual, "32-32")
