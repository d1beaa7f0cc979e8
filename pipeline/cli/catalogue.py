"""Every kind of component, with those of a config's plugins."""

import os

from pipeline.component import Component
from pipeline.config.reading import read_plugins
from pipeline.core import plugins
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.experience.target import Target
from pipeline.features.base import Features
from pipeline.learners.base import Learner
from pipeline.objectives.base import Objective
from pipeline.workflow import DEFAULT_CONFIG


def load_plugins(config: str | None) -> None:
    if config or os.path.exists(DEFAULT_CONFIG):
        plugins.load(read_plugins(config or DEFAULT_CONFIG))


def kinds() -> dict[str, type[Component]]:
    """Every kind of component, by the config key that asks for it."""
    found: dict[str, type[Component]] = {}

    def add(key: str, kind: type[Component]) -> None:
        if kind not in found.values():
            found[key] = kind
            for component in kind.registered().values():
                for name, parameter in component.parameters().items():
                    if parameter.kind:
                        add(name.rpartition("_")[2], parameter.kind)  # as in actor_schedule

    roots = [("environment", Environment), ("features", Features), ("experience", Source)]
    for key, kind in [*roots, ("predict", Target), ("learner", Learner), ("objective", Objective)]:
        add(key, kind)
    return found
