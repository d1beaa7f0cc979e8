"""Logs for tests: random transitions, and writers that owe nothing to the readers."""

import numpy as np
import pandas as pd

from pipeline.config.checking import component
from pipeline.environments.base import Environment
from pipeline.experience.log import Log
from pipeline.experience.transitions import transition_dtype

FIELDS = transition_dtype(1).names


def random_rows(count=50, seed=0, dimensions=2, actions=3, box=0):
    """Episodes that hang together, of awkward floats. Actions are mountain car's, or `box` reals."""
    dtype = transition_dtype(dimensions, ("<f8", (box,)) if box else "<i8")
    rng, rows = np.random.default_rng(seed), np.zeros(count, dtype)
    rows["observation"], rows["next_observation"] = rng.normal(size=(2, count, dimensions))
    rows["action"] = rng.normal(size=(count, box)) if box else rng.integers(actions, size=count)
    rows["reward"] = rng.normal(size=count)
    rows["behaviour_probability"] = rng.uniform(0.1, 4 if box else 1, count)
    ending = rng.random(count)
    rows["terminated"], rows["truncated"] = ending < 0.1, ending > 0.9
    rows["truncated"][-1] = not rows["terminated"][-1]
    going = np.flatnonzero(~(rows["terminated"] | rows["truncated"]))
    rows["next_observation"][going] = rows["observation"][going + 1]
    return rows


def frame(rows, without=()):
    columns = {}
    for name in FIELDS:
        if rows[name].ndim == 2:
            columns |= {f"{name}_{d}": column for d, column in enumerate(rows[name].T)}
        elif name not in without:
            columns[name] = rows[name]
    return pd.DataFrame(columns)


def write(path, rows, without=()):
    if path.endswith(".csv"):
        frame(rows, without).to_csv(path, index=False)
    elif path.endswith(".parquet"):
        frame(rows, without).to_parquet(path)
    else:
        np.savez_compressed(path, **{name: rows[name] for name in FIELDS if name not in without})
    return path


def source(files, environment=None, **parameters):
    """A log as planning leaves it."""
    log = Log.create(component(Log, {"name": "log", "files": files, **parameters}, ()))
    log.setup(
        Environment.create(component(Environment, environment or log.implied_environment(), ()))
    )
    log.inventory({})
    return log


def read(path, environment=None, run=0, **parameters):
    return np.concatenate(list(source([path], environment, **parameters).rows(0, run, 10**9)))


def read_rows(path):
    """For `random_rows`, of which a few may lack an action."""
    return read(path, actions=[0, 1, 2])


def assert_same(ours, theirs, without=()):
    for name in FIELDS:
        if name not in without:
            assert ours[name].tobytes() == theirs[name].tobytes(), name
