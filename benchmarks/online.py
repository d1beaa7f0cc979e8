"""Learning online and across runs, beside compiled loops that take one cell at a time."""

import functools
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pipeline
from benchmarks import commands, learning
from benchmarks.commands import CAR
from benchmarks.learning import WORLDS
from benchmarks.measuring import Row, fastest
from pipeline.kernels.compiled import compiled, kernel

PEER = "`peers/online_numba.py`"
ALPHAS = (2.0 ** -np.arange(1, 9)).tolist()
Q = {"name": "q_learning", "alpha": ALPHAS, "gamma": 0.99, "epsilon": 0.05}
ACE = {
    "name": "ace",
    "critic": "etd",
    "eta": 0,
    "gamma": 0.99,
    "alpha_actor": [alpha / 4 for alpha in ALPHAS],
    "alpha_critic": 0.002,
    "lambda": [0, 0.8],
}


@kernel
def _plain(environment, features, x, next_x, w, alpha, rng, steps):
    """The peer's Q(0), on our compiled dynamics and features. `w` is (features, actions)."""
    state, age = environment.start(rng), 0
    features.encode(environment.observe(state), x)
    for _ in range(steps):
        action, draw = _best(w, x)[0], rng.random()
        if draw < 0.05:
            action = int(draw / 0.05 * w.shape[1])
        state, target, terminated = environment.step(state, action, environment.noise(rng))
        features.encode(environment.observe(state), next_x)
        error = target + (0.0 if terminated else 0.99 * _best(w, next_x)[1]) - _q(w, x, action)
        for k in range(x.active):
            w[x.indices[k], action] += alpha * error * x.value(k)
        age += 1
        if terminated or age >= environment.horizon:
            state, age = environment.start(rng), 0
            features.encode(environment.observe(state), next_x)
        x.assign(next_x)


@compiled
def _q(w, x, action):
    total = 0.0
    for k in range(x.active):
        total += w[x.indices[k], action] * x.value(k)
    return total


@compiled
def _best(w, x):
    best, top = 0, -np.inf
    for action in range(w.shape[1]):
        value = _q(w, x, action)
        if value > top:
            best, top = action, value
    return best, top


def _plain_rate(runs: Any, steps: int = 500_000) -> float:
    environment, rng = runs.experiment.source.environment, np.random.default_rng(0)
    features = runs.grid.variants[0].family(environment).features
    vectors, alpha = (features.vector(), features.vector()), features.per_feature(ALPHAS[2])

    def learn() -> None:
        w = np.zeros((features.size, environment.actions))
        _plain(environment, features, *vectors, w, alpha, rng, steps)

    return steps / fastest(learn)[0]


def _notebook(world: dict[str, Any], rule: dict[str, Any], **keys: Any) -> tuple[float, Any]:
    keys = world | {"checkpoint_every": keys["steps"] // 2} | keys
    seconds, runs = fastest(functools.partial(pipeline.run, learner=rule, progress=False, **keys))
    assert (runs.diverged_at < 0).all(), "a run that diverges stops early"
    return runs.diverged_at.size * keys["steps"] / seconds, runs


def _command(name: str, rule: dict[str, Any], peer: float, against: str, **keys: Any) -> Row:
    study = CAR | {"steps": 100_000, "checkpoint_every": 5000, "learners": {"it": rule}} | keys
    costs = []
    for _ in range(2):  # the first may compile
        shutil.rmtree("results", ignore_errors=True)
        commands.snakemake("generate", study)
        costs.append(commands.snakemake("learn", study))
    (settings, runs), cost = pipeline.load("results/study")["it"].ran.shape, min(costs)
    name = f"`snakemake learn`, {name}, {settings} setting{'s' * (settings > 1)} x {runs} runs"
    rate = settings * runs * study["steps"] / cost.wall
    return Row(name, "steps", rate, peer, against, cost.megabytes)


def measure() -> Iterator[Row]:
    commands.run(Path(__file__).with_name("peers") / "online_numba.py")
    peers = json.loads(Path("output.txt").read_text())
    for rule, peer, runs in (
        (Q, "q_learning", 200),
        (Q | {"name": "sarsa"}, "q_learning", 200),
        (ACE, "ace", 50),
    ):
        name = f"{rule['name']} online"
        yield _command(name, rule, peers[peer], PEER, experience="online", runs=runs)
        rate, _ = _notebook(CAR, rule, steps=100_000, runs=3)
        yield Row(f"Online {rule['name']}, the same x 3 runs", "steps", rate, peers[peer], PEER)
    rate, _ = _notebook(CAR, Q | {"alpha": ALPHAS[2]}, steps=2_000_000)
    yield Row("Online q_learning, one cell", "steps", rate, peers["q_learning"], PEER)
    one = ACE | {"alpha_actor": ALPHAS[4]}
    rates = [_notebook(CAR, one | {"lambda": x}, steps=1_000_000)[0] for x in ACE["lambda"]]
    rate = 1 / np.mean(np.reciprocal(rates))
    yield Row("Online ace, one cell of each lambda in turn", "steps", rate, peers["ace"], PEER)

    worlds = {"Taxi's table": {"environment": {"name": "gymnasium", "id": "Taxi-v4"}}}
    worlds |= {name: WORLDS[name] for name in list(WORLDS)[1:4]}
    for name, world in worlds.items():
        rate, runs = _notebook(world, Q, steps=200_000, runs=3)
        name = f"Online q_learning on {name}, 24 cells"
        yield Row(name, "steps", rate, _plain_rate(runs), "plain Numba")
    team, corridor = Q | {"alpha": ALPHAS[2]}, {"environment": "rendezvous"}
    rate, _ = _notebook(corridor, team | {"agents": "own"}, steps=1_000_000)
    joint = _plain_rate(_notebook(corridor, team, steps=2)[1])
    yield Row("Online, two agents, one cell", "steps", rate, joint, "plain Numba, one joint agent")

    rule = learning.learner("tdrc", "direct", 1, 0.5)
    alone, runs = learning.train(CAR, "tdrc", "direct", 1, 0.5, steps=1_000_000)
    row = _command(
        "replay", rule, learning.plain_rate(runs, "tdrc", "direct", 0.5), "plain Numba", runs=256
    )
    yield row
    yield Row(row.name, "steps", row.ours, alone, "one of the runs alone", row.megabytes)
