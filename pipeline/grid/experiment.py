"""A checked experiment: its components, its cells, and the keys that results are stored under."""

import functools
from typing import Any

import numpy as np

from pipeline.component import Spec
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.fingerprint import PACKAGE, digest, source_digest
from pipeline.grid.settings import Grid, Variant
from pipeline.objectives.base import Objective

# Code that results depend on, although no component imports it.
_LOOPS = source_digest(f"{PACKAGE}/learners/replay.py")


class Experiment:
    """`config` is the experiment's section with every default filled in.

    A key is a digest of all that a result depends on, but for the setting's real parameters.
    Labels, the grid and the number of runs are no part of it.
    """

    def __init__(self, name: str, seed: int, config: dict[str, Any]) -> None:
        self.name, self.seed, self.config = name, seed, config
        self.runs: int = config["runs"]
        self.steps: int = config["steps"]
        self.checkpoints = np.r_[np.arange(0, self.steps, config["checkpoint_every"]), self.steps]
        self.grids = {label: Grid(sweep) for label, sweep in config["learners"].items()}
        self.objectives: dict[str, Spec] = {
            spec["name"]: spec for spec in config["evaluation"]["objectives"]
        }

    def source(self) -> Source:
        """A new source on a new environment, since neither may be shared between threads."""
        source = Source.create(self.config["experience"])
        source.setup(Environment.create(self.config["environment"]))
        return source

    @functools.cached_property
    def environment(self) -> Environment:
        """For looking up sizes."""
        return Environment.create(self.config["environment"])

    @functools.cached_property
    def code(self) -> dict[str, Any]:
        return {
            "experience": Environment.code_of(self.config["environment"])
            + Source.code_of(self.config["experience"]),
            "loops": _LOOPS,
            "learners": [v.identity for grid in self.grids.values() for v in grid.variants],
            "objectives": {name: Objective.code_of(spec) for name, spec in self.objectives.items()},
        }

    def experience_key(self, source: Source, run: int) -> str:
        identity = source.identity(self.config["experience"], self.seed, run)
        return digest(
            self.config["environment"], identity, run, self.steps, self.code["experience"]
        )

    @functools.cached_property
    def experience_keys(self) -> list[str]:
        source = self.source()
        return [self.experience_key(source, run) for run in range(self.runs)]

    def policy_key(self, variant: Variant, run: int) -> str:
        every = min(self.config["checkpoint_every"], self.steps)
        return digest(self.experience_keys[run], variant.identity, every, _LOOPS)

    def returns_key(self, variant: Variant, run: int, objective: Spec) -> str:
        code = self.code["objectives"][objective["name"]]
        return digest(self.policy_key(variant, run), self.seed, objective, code)

    def weights_shape(self, variant: Variant) -> tuple[int, int, int]:
        features = variant.features(self.environment.space)
        return len(self.checkpoints), self.environment.actions, features.size
