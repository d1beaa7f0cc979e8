"""Learning from stored experience, through the notebook API, on shapes beyond the peers'."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import pipeline
from benchmarks import commands, plain
from benchmarks.commands import CAR
from benchmarks.measuring import Row, fastest
from pipeline.environments.base import Environment
from pipeline.experience.transitions import joined
from pipeline.features.base import Features
from pipeline.kernels.compiled import kernel
from pipeline.kernels.maths import clip, cos
from pipeline.kernels.sparse import FeatureVector
from pipeline.spaces import Space

ALPHA = 2**-7


class Dial(Environment):
    """Something cheap with as many actions as Atari has."""

    name, actions, space, branch_free = "dial", 18, Space((0.0, 0.0), (1.0, 1.0)), True

    def start(self, rng):
        return rng.random(), rng.random()

    def step(self, state, action, noise):
        x, y = clip(state[0] + 0.03 * cos(action * 0.35), 0, 1), state[1] + 0.03 * cos(action * 0.7)
        return (x, clip(y, 0, 1)), -1.0, x + y > 1.9


def tiles(counts: list[int], tilings: int, **bounds: Any) -> dict[str, Any]:
    return {"name": "tile_coding", "tiles": counts, "tilings": tilings, **bounds}


POLE = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
WORLDS = {
    "mountain car": CAR,
    "puddle world": {"environment": "puddle_world", "features": tiles([2, 2], 2)},
    "cart-pole, 4-D tiles (104,977 features)": {
        "environment": "cart_pole",
        "features": tiles([8] * 4, 16, **POLE),
    },
    "acrobot, 6-D tiles (125,001 features)": {
        "environment": "acrobot",
        "features": tiles([4] * 6, 8),
    },
    "cart-pole, real features": {"environment": "cart_pole", "features": "identity"},
    "gridworld, one-hot": {"environment": "gridworld"},
    "aliased states": {"environment": "aliased_states", "features": "aliased"},
    "18 actions": {"environment": "dial", "features": tiles([4, 4], 8)},
}


@kernel
def _encode(
    features: Features,
    observations: np.ndarray,
    x: FeatureVector,
    index: np.ndarray,
    value: np.ndarray,
):
    for t in range(len(index)):
        features.encode(observations[t], x)
        for entry in range(x.active):
            index[t, entry], value[t, entry] = x.indices[entry], x.value(entry)


def plain_rate(runs: Any, rule: str, emphasis: str, decay: float) -> float:
    """Generating and encoding are counted once for all settings, at our own speed."""
    source = runs.experiment.source
    features = runs.grid.variants[0].family(source.environment).features
    dense = features.size > 10_000 and (decay > 0 or rule == "tdrc")
    steps = min(runs.steps[-1], 2000 if dense else 10**6)
    index, value = np.zeros((steps, features.active), np.uint32), np.zeros((steps, features.active))

    def prepare() -> tuple[np.ndarray, ...]:
        rows = joined(source.rows(0, 0, steps))
        _encode(features, rows["observation"], features.vector(), index, value)
        return rows["action"].copy(), rows["reward"].copy(), rows["terminated"] | rows["truncated"]

    preparing, columns = fastest(prepare)
    sizes = source.environment.actions, features.size, features.per_feature(ALPHA), decay
    if rule in ("q_learning", "sarsa"):
        learning, _ = fastest(
            lambda: plain.control(index, value, *columns, *sizes, rule == "sarsa")
        )
    else:
        learning, _ = fastest(lambda: plain.ace(rule, emphasis)(index, value, *columns, *sizes))
    return steps / (learning + preparing / len(runs.settings))


def learner(rule: str, emphasis: str, settings: int, decay: float) -> dict[str, Any]:
    sizes, common = (
        (ALPHA * np.linspace(1, 0.5, settings)).tolist(),
        {"gamma": 0.95, "lambda": decay},
    )
    if rule in ("q_learning", "sarsa"):
        return common | {"name": rule, "alpha": sizes}
    own = {
        "name": "ace",
        "critic": rule,
        "emphasis": emphasis,
        "alpha_actor": sizes,
        "alpha_critic": ALPHA,
    }
    own |= {"alpha_correction": ALPHA} if rule in ("tdc", "gq") else {}
    own |= {"alpha_emphasis": ALPHA} if emphasis == "direct" else {}
    return common | own | ({"actor": "all_actions"} if rule == "gq" else {})


def train(world: dict[str, Any], *rule: Any, steps: int) -> tuple[float, Any]:
    """Steps per second, generating the experience included."""
    keys = world | {"experience": "uniform", "steps": steps, "checkpoint_every": steps // 2}
    seconds, runs = fastest(
        functools.partial(pipeline.run, learner=learner(*rule), progress=False, **keys)
    )
    assert (runs.diverged_at < 0).all(), "a run that diverges stops early"
    return len(runs.settings) * steps / seconds, runs


def row(
    world: str = "mountain car",
    rule: str = "tdrc",
    emphasis: str = "direct",
    settings: int = 32,
    decay: float = 0.5,
    steps: int = 100_000,
) -> Row:
    keys = WORLDS[world]
    if emphasis == "ideal":
        keys = keys | {"environment": {"name": "mountain_car", "time_limit": 200}}
    rate, runs = train(keys, rule, emphasis, settings, decay, steps=steps)
    what = rule if rule in ("q_learning", "sarsa") else f"{rule}, {emphasis}"
    name = f"Learn {world}: {what}, lambda {decay}, {settings:,} setting{'s' * (settings > 1)}"
    return Row(name, "steps", rate, plain_rate(runs, rule, emphasis, decay), "plain Numba")


def measure() -> Iterator[Row]:
    yield row(settings=1, steps=1_000_000)
    yield row(settings=7, steps=300_000)
    yield row(settings=1000)
    yield row(decay=0.99)
    yield row(emphasis="ideal", steps=5000)
    for critic in ("tdc", "tdrc", "etd", "gq"):
        yield row(rule=critic, emphasis="trace")
    yield row(rule="etd", decay=0)
    for world in list(WORLDS)[1:]:
        yield row(world)
    yield row("acrobot, 6-D tiles (125,001 features)", decay=0.99, steps=20_000)
    yield row("acrobot, 6-D tiles (125,001 features)", "etd", decay=0, settings=1, steps=1_000_000)
    for rule in ("q_learning", "sarsa"):
        yield row("gridworld, one-hot", rule, decay=0)
        yield row("mountain car", rule, decay=0.9)

    pipeline.load_plugins([commands.ROOT / "examples/retrace.py"])
    rates = (
        train(CAR, critic, "direct", 32, 0.5, steps=100_000)[0] for critic in ("retrace", "etd")
    )
    yield Row(
        "Learn with the plugin critic `examples/retrace.py`", "steps", *rates, "the built-in etd"
    )
