"""`pipeline.curves`: a study from a table of learning curves, held in memory."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.component import Spec, parameters_of
from pipeline.config import checking, imported
from pipeline.config.checking import ConfigError
from pipeline.config.experiments import check_runs, check_sizes
from pipeline.config.sections import ExperimentSection
from pipeline.errors import UserError
from pipeline.imported import gathering
from pipeline.imported.gathering import Block, Gathered
from pipeline.learners.curves import setting_columns
from pipeline.results.study import Study
from pipeline.results.suite import Suite
from pipeline.stats import sequential
from pipeline.store.cells import cell_dtype
from pipeline.store.layout import records
from pipeline.store.reader import MemoryStore

if TYPE_CHECKING:
    import pandas as pd


def curves(
    table: "pd.DataFrame",
    *,
    lower_is_better: bool = False,
    objective: str = "episodic",
    **keys: Any,
) -> Any:
    """Choose settings and compare learners from curves that were made elsewhere. No file is written.

    Args:
        table: A row for each value, with the columns `learner`, `run`, `step` and `value`, and
            optionally `environment`. Any other column is a parameter. A value that is NaN or
            infinite marks a failed run.
        lower_is_better: True for an error or a cost.
        objective: What the results call the values.
        **keys: An experiment's `rank_by`, `interval`, `confidence`, `margin`, `selection_runs`,
            `runs`, `steps` or `checkpoint_every`. With `runs={"at_most": n, "until": "decided"}` it
            takes the runs that such a study would, so you may call it after each batch of them.

    Returns:
        What `pipeline.load` does: a `Study`, or for several environments a `Suite`. Its `warnings()`
        name the runs that stop early or are missing.
    """
    if lower_is_better not in (True, False):
        raise UserError(f"lower_is_better is {lower_is_better!r}; it should be True or False")
    keys = {key: one.item() if isinstance(one, np.generic) else one for key, one in keys.items()}
    try:
        checking.refuse_unknown(keys, dict.fromkeys(imported.ANALYSIS), ())
        config = checking.fields(parameters_of(ExperimentSection), keys | {"learners": {}}, ())
        del config["vary"]
        check_runs(config, ())
        runs, make = (None, _until_decided) if "at_most" in config else (config["runs"], _study)
        sizes = gathering.Sizes(runs, config["steps"], config["checkpoint_every"])
        studies = {
            name: make(name, dict(config), gathered, objective, bool(lower_is_better))
            for place, gathered in gathering.from_table(table, sizes).items()
            for name in [gathering.UNNAMED if place is None else place]
        }
    except ConfigError as error:
        raise UserError(f"{'.'.join(map(str, error.path))}: {error}") from None
    return Suite(gathering.UNNAMED, studies) if len(studies) > 1 else studies.popitem()[1]


def _until_decided(
    name: str, config: Spec, gathered: Gathered, objective: str, lower: bool
) -> Study:
    """The study at the first look that settles it, or else at the last that the table has runs for."""
    looks = sequential.looks(config)
    if gathered.runs < looks[0]:
        message = f"the first look needs {looks[0]} runs, and {name} has {gathered.runs}"
        raise ConfigError(("runs",), message)
    for runs in (runs for runs in looks if runs <= gathered.runs):
        blocks = {
            label: Block(block.settings, block.values[:, :runs], block.diverged_at[:, :runs])
            for label, block in gathered.learners.items()
        }
        study = _study(
            name, dict(config), gathered._replace(runs=runs, learners=blocks), objective, lower
        )
        if not study.undecided():
            break
    return study


def _study(name: str, config: Spec, gathered: Gathered, objective: str, lower: bool) -> Study:
    imported.describe_alone(config, gathered, objective, lower)
    check_sizes(config, None, ())
    arrays, entries = {}, {}
    for number, (label, block) in enumerate(gathered.learners.items()):
        entries[label] = {"raced": False, "weights": False, "policies": [], "evaluations": []}
        for kind, array in _tables(block, objective).items():
            entries[label][kind], arrays[f"{kind}-{number}"] = f"{kind}-{number}", array
    lower = config["evaluation"]["objectives"][0]["lower_is_better"]
    manifest = {
        "name": name, "seed": 0, "config": config, "plugins": [], "experience": [], "notes": [],
        "checkpoints": config["checkpoints"], "learners": entries,
        "objectives": {objective: {"samples": 1, "diagnostics": [], "lower_is_better": lower}},
    }  # fmt: skip
    return Study(MemoryStore(manifest, arrays))


def _tables(block: Block, objective: str) -> dict[str, np.ndarray]:
    """A learner's tables, as the pipeline would have stored them."""
    columns = {
        name: np.array(["none" if one is None else str(one) for one in own] if None in own else own)
        for name, own in setting_columns(block.settings).items()
    }
    cells = np.zeros(block.diverged_at.size, cell_dtype([objective]))
    cells["setting"], cells["run"] = np.indices(block.diverged_at.shape).reshape(2, -1)
    cells["diverged_at"], cells["full"] = block.diverged_at.ravel(), True
    cells["weights"]["shard"] = cells[objective]["shard"] = -1
    performance = np.zeros(len(block.values), [(objective, "<f8", (*block.values.shape[1:], 1))])
    performance[objective] = block.values[..., None]
    return {"settings": records(columns), "cells": cells, "performance": performance}
