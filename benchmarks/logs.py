"""Importers of logs and the two estimators, each against the plain way to do the same.

`python -m benchmarks.logs` also prints the estimators' errors on puddle world.
"""

import csv
import functools
import importlib.util
import os
import tempfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.measuring import Row, fastest
from pipeline.config.experiment import Experiment
from pipeline.config.reading import check_experiment
from pipeline.environments.base import Environment
from pipeline.experience.formats.minari_export import to_minari
from pipeline.experience.formats.numpy_log import AUTHORS_FIELDS
from pipeline.experience.log import Log
from pipeline.objectives import regions

STEPS = 100_000
PUDDLE_WORLD = {
    "environment": "puddle_world",
    "features": {"name": "tile_coding", "tiles": [2, 2], "tilings": 2},
    "experience": [0.45, 0.05, 0.45, 0.05],
    "steps": STEPS,
    "checkpoint_every": 10_000,
    "evaluation": {"objectives": ["episodic", "weighted_is", "fqe"], "episodes": 2000},
    "learners": {
        "ace": {
            "name": "ace", "emphasis": "direct", "gamma": 0.95, "alpha_actor": 2**-8,
            "alpha_critic": 2**-2, "alpha_emphasis": 2**-5,
        }
    },
}  # fmt: skip


def _learned(experiment: Experiment, run: int) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """A run's experience, the weights at its checkpoints, and its objectives."""
    rows = np.concatenate(list(experiment.source.rows(experiment.seed, run, STEPS)))
    variant = experiment.grids["ace"].variants[0]
    training = experiment.training(variant, variant.values, [run], lambda _: rows)
    weights = next(variant.learner.train(training)).weights[0]
    return rows, weights, experiment.objectives_for(variant, run)


def puddle_world_returns(runs: int) -> dict[str, np.ndarray]:
    """(runs, checkpoints) for each objective, and for each estimator's effective sample size."""
    experiment = check_experiment("puddle_world", 2027, PUDDLE_WORLD | {"runs": runs}, {})
    found: dict[str, list[np.ndarray]] = {}
    for run in range(runs):
        _, weights, objectives = _learned(experiment, run)
        for name, objective in objectives.items():
            scores = objective.evaluate(weights, 0, objective.samples)
            found.setdefault(name, []).append(scores.returns.mean(axis=1))
            if name != "episodic":
                size = scores.diagnostics["effective_sample_size"]
                found.setdefault(f"{name} size", []).append(size)
    return {name: np.array(values) for name, values in found.items()}


def measure() -> list[Row]:
    experiment = check_experiment("puddle_world", 2027, PUDDLE_WORLD | {"runs": 1}, {})
    rows, weights, objectives = _learned(experiment, 0)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, MINARI_DATASETS_PATH=folder),
    ):
        found = _importers(rows, experiment.source.environment, folder)
    plain = {"weighted_is": _plain_weighted_is, "fqe": _plain_fqe}
    against = {"weighted_is": "NumPy, an episode at a time", "fqe": "NumPy backups over all rows"}
    for name, baseline in plain.items():
        objective = objectives[name]
        ours, scores = fastest(functools.partial(objective.evaluate, weights, 0, 1))
        theirs, value = fastest(baseline(objective, weights[-1]), 1)
        np.testing.assert_allclose(scores.returns[-1, 0], value, rtol=0.02)
        title = f"{name} on 100,000 transitions"
        found.append(Row(title, "policies", len(weights) / ours, 1 / theirs, against[name]))
    return found


def _importers(rows: np.ndarray, environment: Environment, folder: str) -> list[Row]:
    """Ours parse, check every value and build the stored rows. No baseline checks anything."""
    names, stem = list(rows.dtype.names or ()), os.path.join(folder, "log")
    flat = {name: rows[name] for name in names if rows[name].ndim == 1}
    flat |= {f"{n}_{d}": rows[n][:, d] for n in names if n not in flat for d in range(2)}
    table = pd.DataFrame(flat).astype({"terminated": int, "truncated": int})
    table.to_csv(f"{stem}.csv", index=False)
    table.to_parquet(f"{stem}.parquet")
    np.savez_compressed(f"{stem}.npz", **{name: rows[name] for name in names})
    fields = [(theirs, rows.dtype[ours]) for theirs, ours in AUTHORS_FIELDS.items()]
    np.save(f"{stem}.npy", rows[list(AUTHORS_FIELDS.values())].astype(fields)[None])

    def filled(columns: Any) -> np.ndarray:
        out = np.zeros_like(rows)
        for name, values in columns.items():
            field, _, dimension = name.rpartition("_")
            target = out[field][:, int(dimension)] if dimension.isdigit() else out[name]
            target[:] = values
        return out

    def plain_csv() -> np.ndarray:
        with open(f"{stem}.csv", newline="") as file:
            reader = csv.reader(file)
            header, values = next(reader), np.array([list(map(float, row)) for row in reader])
        return filled(dict(zip(header, values.T, strict=True)))

    def plain_npy() -> np.ndarray:
        run = np.load(f"{stem}.npy")[0]
        return filled({ours: run[theirs] for theirs, ours in AUTHORS_FIELDS.items()})

    cases: dict[str, tuple[str, str, Callable[[], Any]]] = {
        "CSV": (f"{stem}.csv", "csv.reader and float", plain_csv),
        "NPZ": (f"{stem}.npz", "np.load", lambda: filled(np.load(f"{stem}.npz"))),
        "NPY": (f"{stem}.npy", "np.load", plain_npy),
        "Parquet": (
            f"{stem}.parquet", "pandas.read_parquet", lambda: filled(pd.read_parquet(f"{stem}.parquet"))
        ),
    }  # fmt: skip
    counts = dict.fromkeys(cases, len(rows))
    if importlib.util.find_spec("minari"):
        counts["Minari"] = 10_000
        dataset = to_minari(rows[:10_000], environment, "log-v0")
        cases["Minari"] = ("minari:log-v0", "iterate_episodes", lambda: list(dataset))

    def read(path: str) -> np.ndarray:
        log = Log(files=[path])
        log.setup(environment)
        return np.concatenate(list(log.rows(0, 0, STEPS)))

    found = []
    for name, (path, against, baseline) in cases.items():
        ours, imported = fastest(functools.partial(read, path))
        np.testing.assert_array_equal(imported["reward"], rows["reward"][: counts[name]])
        rates = counts[name] / ours, counts[name] / fastest(baseline)[0]
        found.append(Row(f"Import {name}", "rows", *rates, f"{against}, unchecked"))
    return found


def _plain_weighted_is(objective: Any, policy: np.ndarray) -> Callable[[], float]:
    rows, family = objective.rows, objective.trial.family
    spans = np.split(np.arange(len(rows)), objective.firsts[1:])
    longest = max(map(len, spans))

    def work() -> float:
        pi = family.probabilities(policy, rows["observation"])[np.arange(len(rows)), rows["action"]]
        ratios, paid, total = pi / rows["behaviour_probability"], *np.zeros((2, longest))
        for span in spans:
            w = ratios[span].cumprod()
            paid[: len(w)] += w * rows["reward"][span]
            total[: len(w)] += w
            total[len(w) :] += w[-1]
        return float((paid / total).sum())

    return work


def _plain_fqe(objective: Any, policy: np.ndarray) -> Callable[[], float]:
    """On the same regions, until the values settle."""
    rows, family = objective.rows, objective.trial.family
    most, actions = objective.most_regions(len(rows)), family.actions
    here, there = regions.label(rows["observation"], rows["next_observation"], most, False)
    pair, size = here * actions + rows["action"], here.max() + 1
    counts = np.bincount(pair, minlength=size * actions).reshape(size, actions)
    reward, going = rows["reward"].copy(), ~rows["terminated"]

    def work() -> float:
        chances = family.probabilities(policy, rows["observation"])
        pi = np.column_stack([np.bincount(here, column) for column in chances.T]) * (counts > 0)
        pi, v = pi / pi.sum(axis=1, keepdims=True), np.zeros(size)
        for _ in range(objective.horizon):
            q = np.bincount(pair, reward + going * v[there], counts.size).reshape(counts.shape)
            v, before = (pi * q / np.maximum(counts, 1)).sum(axis=1), v
            if np.abs(v - before).max() < 1e-9:
                break
        return float(v[here[objective.firsts]].mean())

    return work


if __name__ == "__main__":
    returns = puddle_world_returns(runs=30)
    for policies, part in (("uniform", slice(1)), ("learned", slice(1, None))):
        truth = returns["episodic"][:, part]
        print(f"{policies} policies: rollouts average {truth.mean():.1f}")
        for estimator in ("weighted_is", "fqe"):
            error = returns[estimator][:, part] - truth
            print(
                f"  {estimator}: bias {error.mean():+.1f}, median error {np.median(abs(error)):.1f}, "
                f"worst {abs(error).max():.1f}, median effective sample size "
                f"{np.median(returns[f'{estimator} size'][:, part]):,.1f}"
            )
