"""Weights that were not kept, learned again in memory."""

import numpy as np

from pipeline.errors import UserError
from pipeline.grid.experiment import Experiment
from pipeline.stages.learn import learn
from pipeline.store.reader import Store


def stored_experiment(store: Store) -> Experiment:
    """The experiment that a results folder came from.

    Opening results never runs code from a path that they name, so plugins must be loaded already.
    """
    try:
        experiment = Experiment(store.name, store.manifest["seed"], store.config)
        _ = experiment.code
    except UserError as error:
        named = store.manifest["plugins"]
        hint = f" These results used plugins: call pipeline.load_plugins({named})." if named else ""
        raise UserError(f"{error}{hint}") from None
    return experiment


def relearn(store: Store, label: str, setting: int, run: int) -> np.ndarray:
    experiment = stored_experiment(store)
    number, row = experiment.grids[label].locate(setting)
    variant, then, now = (
        experiment.grids[label].variants[number],
        store.manifest["code"],
        experiment.code,
    )
    if variant.identity not in then["learners"] or any(
        then[key] != now[key] for key in ("loops", "experience")
    ):
        raise UserError(
            "these weights were not kept, and the code that learned them has changed since, so "
            "they might not match the stored returns; run snakemake to bring the results up to date"
        )
    rows = next(learn(experiment, variant, variant.values[[row]], run, store.experience(run)))
    return rows["weights"][0]
