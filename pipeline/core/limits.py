"""Sizes past which input is refused at once, well above what real studies bring."""

from pipeline.errors import UserError

__incidental__ = True

LIMITS = {
    "bytes in a config file": 1_000_000,
    "commas and lines in a config file": 30_000,
    "levels of nesting in a config": 30,
    "values in a config, with aliases expanded": 200_000,
    "experiments": 500,
    "conditions in an experiment": 200,
    "learners in an experiment": 200,
    "settings in an experiment": 1_000_000,
    "settings in a config": 20_000_000,
    "samples in a learner": 100_000,
    "combinations of names in a learner": 1_000,
    "combinations of names x runs in a config": 300_000,
    "runs": 10_000,
    "settings x runs in an experiment": 50_000_000,
    "steps": 1_000_000_000,
    "checkpoints": 10_001,
    "actions": 100_000,
    "dimensions of an action": 256,
    "predictions": 64,
    "states of an MDP that is solved at every step": 1_000,
    "operations to solve an MDP": 10_000_000,
    "features": 10_000_000,
    "features that are all active": 100_000,
    "features in a matrix": 8_000,
    "hidden layers in a compiled network": 8,
    "parameters in a compiled network": 5_000_000,
    "units x batch in a compiled network": 20_000_000,
    "bytes in a replay buffer": 2**34,
    "states x features in a table": 10_000_000,
    "fine cells x tilings in one dimension": 20_000_000,
    "bytes of weights for one setting and run": 2**29,
    "bytes of returns for one setting": 2**30,
    "evaluation episodes": 100_000,
    "steps in an evaluation episode": 1_000_000,
    "metrics in a step": 256,
    "rows of metrics": 10_000_000,
    "bytes in copies of an environment": 2**32,
    "bytes in a log file": 2**32,
    "bytes of transitions in a log": 2**35,
    "labels in a column": 100_000,
    "characters in one JSON value": 2**26,
}


def check(what: str, amount: int) -> None:
    if amount > LIMITS[what]:
        shown = f"{amount:,}" if amount < 10**30 else "over 10^30"
        raise UserError(f"too many {what}: {shown}; the limit is {LIMITS[what]:,}")
