"""Checks `suites`, and finds the settings that a suite's experiments have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.config import folders
from pipeline.config.checking import ConfigError, at, shown
from pipeline.errors import choices
from pipeline.experiments.base import Experiment
from pipeline.experiments.design import Design, common_settings
from pipeline.store.layout import records


def check_suites(
    written: Any, experiments: Mapping[str, Experiment], names: Sequence[str]
) -> dict[str, list[str]]:
    """Each suite's experiments. `names` are the config's labels, with those that have `vary`."""
    if written is None:
        return {}
    suites = folders.labelled(written, ("suites",), "experiments")
    for name, members in suites.items():
        path = ("suites", name)
        if twins := [other for other in names if other.casefold() == name.casefold()]:
            raise ConfigError(
                path, f"the experiment {twins[0]!r} has that folder; rename the suite"
            )
        if not isinstance(members, list) or len(set(map(str, members))) < max(len(members), 2):
            raise ConfigError(
                path, f"found {shown(members)}; it should list two or more different experiments"
            )
        for place, member in enumerate(members):
            if str(member) not in names:
                raise ConfigError(
                    (*path, place), f"no experiment {member!r}. {choices(str(member), names)}"
                )
            if (experiment := experiments.get(str(member))) is None:
                message = f"{member} has `vary`; give each condition an experiment of its own"
                raise ConfigError((*path, place), message)
            if any(map(experiment.races, experiment.grids)):
                message = f"{member} is a race, and a suite needs every setting; use `search: grid`"
                raise ConfigError((*path, place), message)
        with at(*path):
            _check_shared([experiments[str(member)] for member in members], path)
    return {name: list(map(str, members)) for name, members in suites.items()}


def _check_shared(members: list[Experiment], path: tuple[str, str]) -> None:
    for kind, each in (
        ("objective", [list(one.objectives) for one in members]),
        ("learner's label", [list(one.grids) for one in members]),
    ):
        if not set(each[0]).intersection(*each):
            found = "; ".join(
                f"{one.name} has {own}" for one, own in zip(members, each, strict=True)
            )
            raise ConfigError(path, f"no {kind} is in all of its experiments: {found}")
    for label in members[0].grids:
        if all(label in one.grids for one in members):
            common_settings(label, {one.name: _settings(one, label) for one in members})


def _settings(experiment: Experiment, label: str) -> tuple[Design, np.ndarray]:
    grid = experiment.grids[label]
    return grid.design, grid.design.table(records(grid.columns()))
