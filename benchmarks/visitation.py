"""Counting visits, against NumPy's own histogram of the same transitions."""

import functools

import numpy as np

from benchmarks.measuring import Row, fastest
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.spaces import Space
from pipeline.stats.visitation import Visits, bounded

STEPS = 2_000_000
ENVIRONMENTS = ("gridworld", "puddle_world", "cart_pole")


def ours(rows: np.ndarray, space: Space, actions: int) -> np.ndarray:
    return Visits(space, actions).add(rows["observation"], rows["action"]).counts


def histogram(rows: np.ndarray, space: Space, actions: int) -> np.ndarray:
    ranges = [(low, high + space.discrete) for low, high in zip(space.low, space.high, strict=True)]
    sizes = space.sizes if space.discrete else (10,) * space.dimensions
    columns = [*rows["observation"].T, rows["action"]]
    counts = np.histogramdd(columns, [*sizes, actions], [*ranges, (0, actions)])[0]
    return counts.reshape(-1, actions, order="F")


def measure() -> list[Row]:
    found = []
    for name in ENVIRONMENTS:
        source = Source.create({"name": "behaviour", "policy": {"name": "uniform"}})
        source.setup(environment := Environment.create({"name": name}))
        rows = np.concatenate(list(source.rows(0, 0, STEPS)))
        given = rows, bounded(environment.space, rows["observation"]), environment.actions
        seconds, counts = fastest(functools.partial(ours, *given))
        baseline, expected = fastest(functools.partial(histogram, *given))
        np.testing.assert_array_equal(counts, expected)
        rates = STEPS / seconds, STEPS / baseline
        found.append(Row(f"Count visits, {name}", "transitions", *rates, "numpy.histogramdd"))
    return found
