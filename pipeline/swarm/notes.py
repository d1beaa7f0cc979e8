"""What is kept of a run's searches, beside its experience."""

from typing import Any

import numpy as np

from pipeline.swarm.planner import Planner
from pipeline.swarm.search import (
    BACK_UPS,
    CURVES,
    ENDING,
    ENDINGS,
    EPOCHS,
    SCORES,
    STEPS,
)
from pipeline.swarm.tree import WON

SEARCH = np.dtype(
    [(name, "<i8") for name in ("seed", "rows", "epochs", "walker_steps", "back_ups", "best_steps")]
    + [("best_reward", "<f8"), ("won", "?"), ("ending", "<U12")],
    align=True,
)


def outcome(planner: Planner, rows: int) -> tuple[Any, ...]:
    """The present search as a row of `SEARCH`."""
    count, tree, best = planner.search.count, planner.search.tree, planner.best
    return (
        planner.simulator.seed, rows, count[EPOCHS], count[STEPS], count[BACK_UPS],
        tree.depth[best], tree.total[best], tree.fate[best] == WON, ENDINGS[count[ENDING]],
    )  # fmt: skip


def details(planner: Planner) -> dict[str, np.ndarray]:
    """The present search's `epochs`, its `walkers`, and the `actions` that lead to its best."""
    search, tree = planner.search, planner.search.tree
    observation = ("observation", "<f8", search.best_observation.shape)
    walker = [*((name, "<f8") for name in SCORES), observation]
    path = tree.path(planner.best)
    return {
        "epochs": np.concatenate(planner.curves).view([(name, "<f8") for name in CURVES])[:, 0],
        "walkers": search.snapshot.copy().view(walker)[:, 0],
        "actions": np.repeat(tree.action[path], tree.steps(path), axis=0),
    }


def record(outcomes: list[tuple[Any, ...]], first: dict[str, np.ndarray]) -> np.ndarray:
    """One record: a row in `searches` for each search, and the details of the first."""
    parts = {"searches": np.array(outcomes, SEARCH), **first}
    dtype = np.dtype([(name, part.dtype, part.shape) for name, part in parts.items()], align=True)
    notes = np.zeros(1, dtype)
    for name, part in parts.items():
        notes[name][0] = part
    return notes
