"""Checks `curves` learners, whose settings, runs and checkpoints are found in their files.

A checked section has their sweeps under `learners`, as for any other, and under `imported` how they
were read. If all its learners are of this kind, it needs no environment.
"""

import itertools
import re
from typing import Any

from pipeline.component import Spec
from pipeline.config import checking, folders
from pipeline.config.checking import ConfigError, at
from pipeline.config.yaml_file import Path, plain_key
from pipeline.errors import UserError
from pipeline.experiments.design import Design, distinct
from pipeline.imported import gathering
from pipeline.imported.gathering import Block, Gathered, Sizes
from pipeline.learners.base import RESERVED, Learner
from pipeline.learners.curves import ImportedCurves, setting_columns
from pipeline.objectives.base import Objective
from pipeline.store.layout import TRAINING_CURVES

ANALYSIS = (
    "runs",
    "steps",
    "checkpoint_every",
    "selection_runs",
    "rank_by",
    "interval",
    "confidence",
    "margin",
)
"""The keys of an experiment that mean something where nothing is learned."""


def readings_in(learners: Spec, path: Path) -> dict[str, Spec]:
    """The checked keys of each `curves` learner, by its label."""
    found = {}
    for label, written in learners.items():
        section = checking.mapping(written, (*path, label))
        names = name if isinstance(name := section.get("name"), list) else [name]
        if (
            ImportedCurves.name in map(plain_key, names)
            and Learner.named("curves") is ImportedCurves
        ):
            if names[1:]:
                raise ConfigError((*path, label, "name"), "give `curves` a label of its own")
            found[label] = checking.component(Learner, section | {"name": names[0]}, (*path, label))
    return found


def read(config: Spec, readings: dict[str, Spec], alone: bool, path: Path) -> Gathered:
    """Read the files, and note in `config` how jobs can do the same."""
    sizes = Sizes(config["runs"], config["steps"], config["checkpoint_every"], not alone)
    first, *others = readings
    for label, key in itertools.product(others, ("objective", "lower_is_better")):
        if readings[label][key] != readings[first][key]:
            message = f"that of {first} is {readings[first][key]}; the curves in one experiment must agree"
            raise ConfigError((*path, "learners", label, key), message)
    with at(*path, "learners", *[first] * (not others)):
        gathered = gathering.from_files(readings, sizes, key := gathering.key_of(readings, sizes))
    own = [label for label in config["learners"] if label not in readings]
    for label in set(own) & set(gathered.learners):
        raise ConfigError(
            (*path, "learners", label), "the files of curves hold a learner of this name too"
        )
    folders.labelled(
        dict.fromkeys([*own, *gathered.learners]), (*path, "learners"), "learners in an experiment"
    )
    digests = {label: block.digest(gathered.steps) for label, block in gathered.learners.items()}
    config["imported"] = {
        "readings": readings,
        "sizes": list(sizes),
        "key": key,
        "digests": digests,
    }
    config["imported"] |= {"objective": readings[first]["objective"]}
    return gathered


def add_learners(config: Spec, gathered: Gathered) -> None:
    """Their sweeps follow those that are checked already."""
    said = {
        "labels": list(gathered.learners),
        "notes": gathered.notes,
        "warnings": gathered.warnings,
    }
    config["imported"] = config.get("imported", {}) | said
    for label, block in gathered.learners.items():
        design = design_of(block)
        config["learners"][label], config["shorthand"][label] = design.sweep, {}
        if design.links:
            config.setdefault("designs", {})[label] = design.links


def design_of(block: Block) -> Design:
    """A grid if the settings form one. Otherwise they are listed, as `together` does."""
    columns = setting_columns(block.settings)
    sweep, count = {name: distinct(values) for name, values in columns.items()}, 1
    for name, values in sweep.items():
        count *= len(values)
        sweep[name] = values if None in values else sorted(values)
    if count == len(block.settings):
        return Design(sweep)
    swept = [name for name, values in sweep.items() if values[1:]]
    return Design(sweep | {name: columns[name] for name in swept}, together=[swept])


def describe_alone(config: Spec, gathered: Gathered, objective: str, lower: bool) -> None:
    """Fill in an experiment that has only imported curves, all but `selection_runs`."""
    blocks = gathered.learners.values()
    taken = {*RESERVED, "full", *(name for own in blocks for name in setting_columns(own.settings))}
    taken -= set(TRAINING_CURVES)
    if (
        not (isinstance(objective, str) and re.fullmatch(r"\w{1,60}", objective))
        or objective in taken
    ):
        raise UserError(
            f"the objective is {objective!r}. It names files and fields, so it should be one word "
            f"such as success_rate, and none of {', '.join(sorted(taken))}"
        )
    known: Any = Objective.named(objective) if Objective.exists(objective) else None
    lower = lower or bool(known and known.lower_is_better)
    spec = {"name": objective, "imported": True, "lower_is_better": lower}
    config |= {"evaluation": {"objectives": [spec]}, "experience": {"name": "online"}}
    config |= {"runs": gathered.runs, "checkpoints": gathered.steps.tolist()}
    config |= dict.fromkeys(["steps", "checkpoint_every"], int(gathered.steps[-1]))
    config |= {"learners": {}, "shorthand": {}}
    add_learners(config, gathered)


def refuse_learning_keys(written: Spec, path: Path) -> None:
    for key, value in written.items():
        if key not in (*ANALYSIS, "learners", "vary", "evaluation") and value is not None:
            raise ConfigError(
                (*path, key),
                f"curves from elsewhere are not learned here, so {key} has no effect; remove it",
            )
    if isinstance(written.get("runs"), dict):
        raise ConfigError((*path, "runs"), "curves from elsewhere can gain no runs; give a number")


def check_objectives(config: Spec, specs: list[Spec], path: Path) -> None:
    """Every learner of an experiment needs every objective, and a file gives only one."""
    label, reading = next(iter(config["imported"]["readings"].items()))
    if (listed := [spec["name"] for spec in specs]) != [reading["objective"]]:
        raise ConfigError(
            (*path, "learners", label),
            f"these curves are of {reading['objective']}, so that must be the experiment's only "
            f"objective, and it has {', '.join(listed) or 'none'}. Change this learner's `objective`, "
            "or the `objectives` under `evaluation`",
        )
    if reading["lower_is_better"] and not Objective.named(listed[0]).lower_is_better:
        message = f"under `evaluation`, a higher {listed[0]} is better; remove this key"
        raise ConfigError((*path, "learners", label, "lower_is_better"), message)
