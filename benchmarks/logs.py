"""Importers of logs and the two estimators, each against the plain way to do the same.

`python -m benchmarks.logs` prints the memory that ten million rows take.
"""

import csv
import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.measuring import Row, fastest
from pipeline.config.experiments import check_experiment
from pipeline.environments.base import Environment
from pipeline.experience.formats.minari_export import to_minari
from pipeline.experience.log import Log
from pipeline.experience.log.logged_run import _logged_run
from pipeline.experiments.base import Experiment
from pipeline.objectives import regions

STEPS = 100_000
AUTHORS_FIELDS = {
    "s_t": "observation", "a_t": "action", "r_tp1": "reward", "s_tp1": "next_observation",
    "terminal": "terminated",
}  # fmt: skip
PUDDLE_WORLD = {
    "environment": "puddle_world",
    "features": {"name": "tile_coding", "tiles": [2, 2], "tilings": 2},
    "experience": [0.45, 0.05, 0.45, 0.05],
    "steps": STEPS,
    "checkpoint_every": 10_000,
    "evaluation": {"objectives": ["weighted_is", "fqe"]},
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
        ours, _ = fastest(functools.partial(objective.evaluate, weights, 0, 1))
        theirs, value = fastest(baseline(objective, weights[-1]), 1)
        own = objective.estimate(objective.whole, weights[-1:])["return"]  # even if withheld
        np.testing.assert_allclose(own, value, rtol=0.02)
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
        _logged_run.cache_clear()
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
    rows, family = objective.held.rows, objective.trial.family
    spans = np.split(np.arange(len(rows)), objective.held.firsts[1:])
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
    rows, family = objective.held.rows, objective.trial.family
    most, actions = objective.most_regions(len(rows)), family.actions
    labels, _ = regions.label(rows["observation"], rows["next_observation"], most, False)
    here, there = np.split(labels, 2)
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
        return float(v[here[objective.held.firsts]].mean())

    return work


def private_megabytes(rows: int = 10_000_000) -> float:
    """The most that planning and importing hold of a CSV log, on Linux.

    Its episodes lie in turn among 100 others, it has no next observations, and some are held out.
    """
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    rng, row = np.random.default_rng(0), np.arange(rows)
    columns = {f"obs_{d}": rng.normal(size=rows).astype(np.float32) for d in range(4)}
    columns |= {"action": rng.integers(3, size=rows), "reward": rng.integers(9, size=rows)}
    columns |= {"episode": row // 5000 * 100 + row % 100, "step": row // 100 % 50}
    program = (
        "import sys; from pipeline.experience.log import Log; from pipeline.environments.base import "
        "Environment; log = Log(files=sys.argv[1:], hold_out=0.3); "
        "log.setup(Environment.create(log.implied_environment())); log.inventory({}); "
        "sum(map(len, log.rows(0, 0, 10**9)))"
    )
    with tempfile.TemporaryDirectory() as folder:
        arrow_csv.write_csv(pa.table(columns), path := os.path.join(folder, "log.csv"))
        child, most = subprocess.Popen([sys.executable, "-c", program, path]), 0
        while child.poll() is None:
            with open(f"/proc/{child.pid}/status") as status:
                most = max([most, *(int(line.split()[1]) for line in status if "RssAnon" in line)])
            time.sleep(0.005)
    if child.returncode:
        raise RuntimeError("the import failed")
    return most * 1024 / 1e6


if __name__ == "__main__":
    print(f"Ten million rows of CSV take {private_megabytes():,.0f} MB of private memory")
