"""Reads a config file into checked experiments, and gives each mistake its line."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.component import Spec, parameters_of
from pipeline.config import checking, folders
from pipeline.config.checking import ConfigError, UnknownKey, at
from pipeline.config.experiments import Memo, check_conditions
from pipeline.config.sections import Top, misplaced
from pipeline.config.suites import check_suites
from pipeline.config.yaml_file import Document
from pipeline.core import fingerprint, limits, plugins
from pipeline.errors import UserError
from pipeline.experiments.base import Experiment


@dataclass
class Config:
    results: str
    plugins: list[str]
    experiments: dict[str, Experiment]
    """One that has `vary` is here once for each condition, as `<its label>/<the condition's>`."""
    varied: dict[str, dict[str, Spec]]
    """For each experiment that has `vary`: those names, each with its condition's values."""
    written: dict[str, Any]
    """Each experiment's section, as the file has it."""
    suites: dict[str, list[str]] = field(default_factory=dict)
    """The names of each suite's experiments."""

    @property
    def folders(self) -> list[str]:
        """Every name that has a folder in the results."""
        return [*self.experiments, *self.varied, *self.suites]


def read_config(
    path: str, overrides: Mapping[str, Any] | None = None, memo: Memo | None = None
) -> Config:
    """`overrides` replace top-level keys. `memo` remembers which logs have passed their checks."""
    document = Document(path)
    with _placed(document):
        written = checking.mapping(document.data, ()) | dict(overrides or {})
        top = checking.fields(parameters_of(Top), written, ())
        with at("plugins"):
            plugins.load(top["plugins"] or [])
        folders.check_results(top["results"])
        sections = folders.labelled(top["experiments"], ("experiments",), "experiments")
        config, lookups = Config(top["results"], top["plugins"] or [], {}, {}, dict(sections)), 0
        memo, settings = {} if memo is None else memo, 0
        for name, section in sections.items():
            for experiment, values in check_conditions(name, top["seed"], section, memo):
                config.experiments[experiment.name] = experiment
                if values:
                    config.varied.setdefault(name, {})[experiment.name] = values
                lookups += experiment.runs * sum(len(g.variants) for g in experiment.grids.values())
                settings += experiment.settings
                with at("experiments", name):
                    limits.check("settings in a config", settings)
                    limits.check("combinations of names x runs in a config", lookups)
                    limits.check("experiments", len(config.experiments))
                    _check_readable(experiment)
        config.suites = check_suites(top["suites"], config.experiments, list(sections))
    return config


def _check_readable(experiment: Experiment) -> None:
    """Stored results need keys that cover every value that the user's code holds."""
    for _, node in fingerprint.current.reach(*experiment.components.values()):
        for message in node.unreadable:
            raise UserError(message)


def read_plugins(path: str) -> list[str]:
    """The plugins of a config whose other parts may still be wrong."""
    document = Document(path)
    with _placed(document):
        written = checking.mapping(document.data, ()).get("plugins")
        return checking.value(parameters_of(Top)["plugins"], written, ("plugins",)) or []


@contextlib.contextmanager
def _placed(document: Document) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        better = isinstance(error, UnknownKey) and misplaced(error)
        raise UserError(f"{document.place(error.path)}: {better or error}") from None
