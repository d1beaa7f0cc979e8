"""Tables of the default study's real runs, and studies resampled from them."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from pipeline.config.reading import read_config
from pipeline.results.stored_learner import StoredLearner
from pipeline.results.study import Study
from tests.studies import ROOT, train

KEYS = ("features", "experience", "steps", "checkpoint_every", "evaluation")
LOWEST = {
    "mountain_car": {"ace-direct": -8, "ace-trace": -13, "offpac": -5},
    "puddle_world": {"ace-direct": -14, "ace-trace": -18, "offpac": -12},
}
"""The first of eight powers of two, which span the default actor step sizes."""


def default_tables(runs, labels=None, narrow=False):
    """{experiment: {label: table}}. Each grid is wider in the actor's step size than its `sweep`.

    `narrow` keeps one value of the other parameters.
    """
    tables = {}
    for name, experiment in read_config(str(ROOT / "config/grid.yaml")).experiments.items():
        config, tables[name] = experiment.config, {}
        for label in labels or config["learners"]:
            sweep = config["learners"][label]
            if narrow:
                sweep = sweep | {
                    key: [sweep[key][n]] for key, n in (("alpha_critic", -2), ("lambda", 0))
                }
            lowest = LOWEST[name][label]
            wider = sweep | {"alpha_actor": {"powers_of_two": [lowest, lowest + 7]}}
            assert all(0 <= np.log2(value) - lowest <= 7 for value in sweep["alpha_actor"])
            keys = {key: config[key] for key in KEYS}
            done = train(config["environment"], wider, runs=runs, seed=experiment.seed, **keys)
            returns = {
                objective: done.returns(objective).mean(axis=3, keepdims=True)
                for objective in experiment.objectives
            }
            tables[name][label] = SimpleNamespace(
                sweep=sweep, settings=done.settings, steps=done.steps, returns=returns,
                diverged_at=done.diverged_at,
            )  # fmt: skip
    return tables


def check(name, outcomes, at_least=None, at_most=None):
    """Print each key's rate over the studies, and bound it with an allowance for their number."""
    rates = {key: np.mean(values) for key, values in outcomes.items()}
    shown = rates.values() if len(rates) <= 2 else (min(rates.values()), max(rates.values()))
    print(f"\n{name}: {(', ' if len(rates) <= 2 else ' to ').join(map('{:.1%}'.format, shown))}")
    for key, rate in rates.items():
        count = len(outcomes[key])
        if at_least:
            assert rate >= stats.binom.ppf(0.01, count, at_least) / count, (name, key)
        if at_most:
            assert rate <= stats.binom.ppf(0.99, count, at_most) / count, (name, key)


def table_of(returns):
    """From made-up curves (settings, runs, checkpoints) of a sweep over alpha."""
    returns = np.asarray(returns, float)
    alphas = [2.0**-n for n in range(len(returns), 0, -1)]
    return SimpleNamespace(
        sweep={"name": ["q_learning"], "alpha": alphas},
        settings=np.array([(alpha,) for alpha in alphas], [("alpha", float)]),
        steps=np.arange(returns.shape[2]),
        returns={"episodic": returns[..., None]},
        diverged_at=np.where(np.isnan(returns).any(axis=2), 1, -1),
    )


class Resampled(Study):
    """A study made of some runs of the tables, and of the settings that their `sweep` names."""

    def __init__(self, tables, runs=None, name="study", **config):
        first = next(iter(tables.values()))
        runs = np.arange(first.diverged_at.shape[1]) if runs is None else runs
        self.name, self.objectives = name, list(first.returns)
        self.config = {
            "runs": len(runs), "selection_runs": len(runs) // 2, "rank_by": "mean",
            "interval": "median", "confidence": 0.95,
            "learners": {label: table.sweep for label, table in tables.items()},
        } | config  # fmt: skip
        store = SimpleNamespace(
            config=self.config, objectives=self.objectives,
            objective=lambda _: {"lower_is_better": False, "quantity": None},
        )  # fmt: skip
        self._learners = {
            label: StoredLearner(arrays(store, label, table, runs), None)
            for label, table in tables.items()
        }


def curves(scores, start=-1000.0):
    """(settings, runs) to curves that jump from `start` to their score."""
    scores = np.atleast_2d(scores)
    return np.stack([np.full(scores.shape, start), scores, scores], axis=-1)


def study_of(name="study", interval="median", **scores):
    made = {label: table_of(curves(own)) for label, own in scores.items()}
    return Resampled(made, name=name, interval=interval)


def arrays(store, label, table, runs):
    """Stands in for a LearnerStore."""
    rows = inside(table)
    cells = np.ix_(rows, runs)
    returns = {objective: values[cells] for objective, values in table.returns.items()}
    return SimpleNamespace(
        store=store, label=label, settings=table.settings[rows], steps=table.steps, raced=False,
        returns=returns.get, diverged_at=table.diverged_at[cells],
        ran=np.ones((len(rows), len(runs)), bool), diagnostics=lambda _: [],
        has_weights=True, stored_policy=lambda *_: None,
    )  # fmt: skip


def inside(table):
    """The rows of the table that its `sweep` names."""
    names = [name for name in ("alpha_actor", "alpha") if name in table.sweep]
    return np.flatnonzero(np.isin(table.settings[names[0]], table.sweep[names[0]]))
