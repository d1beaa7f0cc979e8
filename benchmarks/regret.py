"""python -m benchmarks.regret: how much worse than the best setting a race's and a grid's winners are.

Each table has 200 real runs of a default grid. Each trial chooses on 15 of 30 runs drawn from them.
"""

from collections.abc import Iterator

import numpy as np

import pipeline
from benchmarks.commands import ROOT
from pipeline.config.reading import read_config
from pipeline.stats import racing, selection

RUNS, TRIALS = 200, 50
KEYS = ("features", "experience", "steps", "checkpoint_every", "evaluation")


def tables() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Settings, and their curves (settings, runs, checkpoints), for each learner and objective."""
    for experiment in read_config(str(ROOT / "config/grid.yaml")).experiments.values():
        config = experiment.config
        keys = {key: config[key] for key in KEYS} | {"runs": RUNS, "seed": experiment.seed}
        for sweep in config["learners"].values():
            done = pipeline.run(config["environment"], sweep, progress=False, **keys)
            for objective in experiment.objectives:
                yield done.settings, selection.run_curves(done.returns(objective))


def regrets(settings: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """(race or grid, yardstick), in percent: by the mean of the 30, and the mean and median of all."""
    count, rng, found = curves.shape[-1], np.random.default_rng(0), []
    weights = racing.light_weights(count, "mean")
    light = selection.score(curves[..., racing.light_checkpoints(count)], weights)
    full = selection.score(curves)
    sound = np.maximum(full, full[np.isfinite(full)].min())
    for _ in range(TRIALS):
        runs = rng.choice(curves.shape[1], 30, replace=False)
        seen = light[:, runs]
        raced = racing.race(lambda field, n, s=seen: {"": s[field, :n]}, [""], settings, 15)[""]
        whole = selection.ranking(full[:, runs[:15]], selection.parameter_order(settings))
        truths = np.c_[sound[:, runs].mean(axis=1), sound.mean(axis=1), np.median(sound, axis=1)]
        best = truths.max(axis=0)
        found.append(100 * (best - truths[[raced.ranking[0], whole[0]]]) / abs(best))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    race, grid = np.mean([regrets(*table) for table in tables()], axis=0).round(1)
    print(
        f"Regret in % by the mean of 30, mean of {RUNS}, median of {RUNS}: race {race}, grid {grid}"
    )
