"""How often the estimators' verdicts and intervals are right, against rollouts.

`python -m benchmarks.estimates` prints the tables of docs/estimates.md, in a few minutes. The limits in
`pipeline/stats/support.py` were set on TUNING alone, but for that on dimensions, which saw acrobot.
"""

import os
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.experiments import check_experiment
from pipeline.experience.transitions import joined
from pipeline.stats import support

STEPS, ROLLOUTS = 50_000, 4000
ESTIMATORS = ("weighted_is", "fqe", "doubly_robust")
HELD_OUT_ROWS = (5_000, 50_000)


def _tiles(tiles: list[int], **bounds: list[float]) -> dict[str, Any]:
    return {"features": {"name": "tile_coding", "tiles": tiles, "tilings": 8, **bounds}}


def _gymnasium(name: str, **kwargs: Any) -> dict[str, Any]:
    return {"environment": {"name": "gymnasium", "id": name, "kwargs": kwargs}}


CART_POLE = {"low": [-2.4, -3, -0.21, -3.5], "high": [2.4, 3, 0.21, 3.5]}
TUNING: dict[str, dict[str, Any]] = {
    "aliased_states": {"features": "aliased", "experience": [0.25, 0.75]},
    "gridworld": {},
    "cart_pole": _tiles([2, 2, 4, 4], **CART_POLE),
    "puddle_world": _tiles([4, 4]) | {"experience": [0.45, 0.05, 0.45, 0.05]},
    "FrozenLake": _gymnasium("FrozenLake-v1"),
    "CliffWalking": _gymnasium("CliffWalking-v1"),
    "mountain_car": _tiles([4, 4]) | {"experience": "energy_pumping"},
}
MAZE = {"name": "gridworld", "rows": 7, "columns": 7, "success_probability": 0.7}
MAZE |= {"terminal_cells": [[6, 6], [3, 3]], "rewards": [[6, 6, 10], [3, 3, -10], [0, 5, -1]]}
UNSEEN: dict[str, dict[str, Any]] = {
    "acrobot": _tiles([1] * 6),
    "rendezvous": {},
    "gridworld with a pit": {"environment": MAZE},
    "small FrozenLake": _gymnasium("FrozenLake-v1", desc=["SFF", "FHF", "FFG"]),
    "Taxi": _gymnasium("Taxi-v4"),
    "FrozenLake without slipping": _gymnasium("FrozenLake-v1", is_slippery=False),
    "slippery CliffWalking": _gymnasium("CliffWalkingSlippery-v1"),
}
LEARNERS = {
    "q": {"name": "q_learning", "alpha": [0.02, 0.2], "gamma": 0.99},
    "ace": {
        "name": "ace",
        "gamma": 0.95,
        "alpha_actor": [2**-12, 2**-9, 2**-6],
        "alpha_critic": 0.1,
    },
}


def estimates(name: str, section: dict[str, Any], seed: int, steps: int = STEPS) -> pd.DataFrame:
    """A row for each policy, estimator and size of log, with the rollouts' value as `truth`."""
    section = {"environment": name} | section
    section |= {"steps": steps, "checkpoint_every": steps // 4, "learners": LEARNERS, "runs": 1}
    rollouts = {"episodes": ROLLOUTS, "max_steps": 500}
    acting = check_experiment(name, seed, section | {"evaluation": rollouts}, {})
    rows, found = joined(acting.source.rows(seed, 0, steps)), []
    for label, grid in acting.grids.items():
        variant = grid.variants[0]
        training = acting.training(variant, variant.values, [0], lambda _: rows)
        weights = np.concatenate([block.weights for block in acting.train(variant, training)])
        weights = np.concatenate([weights[:1, 0], *weights[:, 1:]])
        weights = weights[np.isfinite(weights).all(axis=(1, 2))]
        episodic = acting.objectives_for(variant)["episodic"]
        returns = episodic.evaluate(weights, 0, ROLLOUTS).returns
        truth, noise = returns.mean(axis=1), returns.std(axis=1) / ROLLOUTS**0.5
        for size, estimator in _estimators(acting, section, label):
            scores = estimator.evaluate(weights, 0, 1)
            table = pd.DataFrame(scores.diagnostics)
            table["value"] = estimator.estimate(estimator.whole, weights)["return"]
            about = {"environment": name, "learner": label, "estimator": estimator.name}
            found.append(table.assign(truth=truth, noise=noise, rows=size, **about))
    return pd.concat(found, ignore_index=True)


def _estimators(acting: Any, section: dict[str, Any], label: str) -> Iterator[tuple[int, Any]]:
    """On logs in files, as a user has them."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [os.path.join(folder, name) for name in ("learned.npy", "held.npy")]
        np.save(paths[0], joined(acting.source.rows(acting.seed, 0, acting.steps)))
        for size in HELD_OUT_ROWS:
            np.save(paths[1], joined(acting.source.held_out(acting.seed, size + len(label), size)))
            log = {"name": "log", "files": paths[:1], "test_files": paths[1:]}
            evaluation = {"objectives": list(ESTIMATORS), "max_steps": 500}
            given = section | {"experience": log, "evaluation": evaluation}
            logged = check_experiment("logged", acting.seed, given, {})
            for estimator in logged.objectives_for(logged.grids[label].variants[0]).values():
                yield size, estimator


def judged(found: pd.DataFrame) -> pd.DataFrame:
    """With `doubted` (withheld or flagged) and `covered`, by the rules that reports use.

    Policies are left out if the rollouts are too noisy to tell an error of 5%.
    """
    found, parts = found[found.noise <= 0.025 * found.truth.abs()], []
    for _, part in found.groupby("estimator"):
        values = {column: part[column].to_numpy() for column in part.dropna(axis=1, how="all")}
        margin = support.margin(values, 0.95)
        doubts = support.doubts(values, values["value"])
        doubted = np.any([values["withheld"] == 1, *doubts.values()], axis=0)
        error = (part.value - part.truth).abs()
        # An interval can be narrower than the rollouts' own error, or have no width at all.
        covered = error <= np.hypot(margin, 2 * part.noise) + 1e-9 * part.truth.abs()
        parts.append(part.assign(doubted=doubted, covered=covered, error=error))
    return pd.concat(parts)


def rates(table: pd.DataFrame) -> pd.Series:
    wrong, right = table.error > 0.2 * table.truth.abs(), table.error <= 0.05 * table.truth.abs()
    return pd.Series(
        {
            "estimates": len(table),
            "over 20% wrong": wrong.sum(),
            "of those, doubted %": 100 * table.doubted[wrong].mean(),
            "within 5%": right.sum(),
            "of these, doubted %": 100 * table.doubted[right].mean(),
            "undoubted": (~table.doubted).sum(),
            "covered %": 100 * table.covered[~table.doubted].mean(),
        }
    )


def everything() -> pd.DataFrame:
    tables = [
        estimates(name, section, seed).assign(set=label)
        for label, sections, seed in (("tuning", TUNING, 2), ("unseen", UNSEEN, 3))
        for name, section in sections.items()
    ]
    return judged(pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    table = everything()
    print(rates(table).round().to_string())
    for key in ("set", "rows", "estimator", "environment"):
        print(table.groupby(key).apply(rates).round().to_string())
