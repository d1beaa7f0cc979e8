"""A checked experiment: its components, its cells, and the keys that results are stored under."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.config.design import Design
from pipeline.config.settings import Grid
from pipeline.config.variants import Variant
from pipeline.core import fingerprint
from pipeline.core.digests import digest
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.learners.base import Learned, Training
from pipeline.objectives.base import Objective, Trial
from pipeline.stats import racing


class Depth(NamedTuple):
    """How thoroughly a cell is evaluated."""

    checkpoints: list[int]
    samples: int
    """At most."""


def _unavailable(run: int) -> np.ndarray:
    raise UserError("experience cannot be read while planning; read it when the work is done")


class Experiment:
    """`config` is the experiment's section with every default filled in.

    A key is a digest of all that a result depends on, but for the setting's real parameters.
    Labels, the grid and the number of runs are no part of it.
    """

    def __init__(self, name: str, seed: int, config: dict[str, Any]) -> None:
        self.name, self.seed, self.config = name, seed, config
        self.runs: int = config["runs"]
        self.steps: int = config["steps"]
        self.keeps_all: bool = config["keep_policies"] == "all"
        self.checkpoints = np.r_[np.arange(0, self.steps, config["checkpoint_every"]), self.steps]
        self.grids = {
            label: Grid(Design.of(config, label), config.get("predict"))
            for label in config["learners"]
        }
        self._memos: Callable[[int], dict[str, Any]] = functools.lru_cache(16)(lambda run: {})
        self.objectives: dict[str, Spec] = {
            spec["name"]: spec for spec in config["evaluation"]["objectives"]
        }
        count = len(self.checkpoints)
        self.full = Depth(list(range(count)), 2**62)
        self.light = Depth(racing.light_checkpoints(count).tolist(), racing.LIGHT_SAMPLES)

    def races(self, label: str) -> bool:
        return self.config["search"] == "race" and self.grids[label].count > 1

    def new_source(self) -> Source:
        """A source of experience on a new environment. Threads must not share either."""
        source = Source.create(self.config["experience"])
        source.setup(Environment.create(self.config["environment"]))
        return source

    @functools.cached_property
    def source(self) -> Source:
        """A source of experience to read properties from. Work needs a `new_source`."""
        return self.new_source()

    @functools.cached_property
    def scorers(self) -> dict[str, Objective]:
        """The objectives, to read properties from. Evaluation needs `objectives_for`."""
        return {name: Objective.create(spec) for name, spec in self.objectives.items()}

    def training(
        self,
        variant: Variant,
        values: np.ndarray,
        runs: Sequence[int],
        experience: Callable[[int], np.ndarray],
    ) -> Training:
        return Training(
            variant.recipe, values, runs, Environment.create(self.config["environment"]), self.seed,
            self.checkpoints, self.config["episodes"], None if self.source.online else experience,
            swept=variant.count,
        )  # fmt: skip

    @property
    def notes(self) -> list[str]:
        """Lines that say how a log was read."""
        return self.config.get("inventory", {}).get("notes", [])

    def length(self, run: int) -> int:
        """How many steps a run learns from. That of a log may be shorter than `steps`."""
        inventory = self.config.get("inventory")
        return min(inventory["lengths"][run], self.steps) if inventory else self.steps

    def train(self, variant: Variant, training: Training) -> Iterator[Learned]:
        """Where a run is shorter than `steps`, later checkpoints repeat its last weights."""
        for length, runs in itertools.groupby(training.runs, self.length):
            own = np.r_[self.checkpoints[self.checkpoints < length], length]
            repeated = np.minimum(np.arange(len(self.checkpoints)), len(own) - 1)
            part = dataclasses.replace(training, runs=list(runs), checkpoints=own)
            for learned in variant.learner.train(part):
                short = len(own) < len(repeated)
                yield learned._replace(weights=learned.weights[:, repeated]) if short else learned

    def objectives_for(
        self,
        variant: Variant,
        run: int = 0,
        experience: Callable[[int], np.ndarray] = _unavailable,
        source: Source | None = None,
    ) -> dict[str, Objective]:
        """The objectives, each set up to evaluate one run of a variant."""
        source = source or self.new_source()
        family = variant.family(source.environment).in_run(self.seed, run)
        opened = functools.partial(experience, run)
        trial = Trial(source, family, self.seed, run, opened, self._memos(run))
        objectives = {name: Objective.create(spec) for name, spec in self.objectives.items()}
        for objective in objectives.values():
            objective.setup(trial)
        return objectives

    @functools.cached_property
    def code(self) -> dict[str, Any]:
        """Fingerprints of the code that each stage runs."""
        environment = self.source.environment
        generating = [type(environment), environment.outside_code()]
        generating += Source.classes_of(self.config["experience"])
        return {
            "experience": list(map(fingerprint.fingerprint, generating)),
            "learners": [v.identity for grid in self.grids.values() for v in grid.variants],
            "objectives": {
                name: list(map(fingerprint.fingerprint, Objective.classes_of(spec)))
                for name, spec in self.objectives.items()
            },
        }

    @property
    def provenance(self) -> dict[str, Any]:
        """What the keys rest on, piece by piece, so that a later plan can say what has changed."""
        environment, snapshot = self.source.environment, fingerprint.current
        variants = [variant for grid in self.grids.values() for variant in grid.variants]
        classes = [type(environment), *Source.classes_of(self.config["experience"])]
        classes += [owner for variant in variants for owner in variant.classes]
        classes += [o for spec in self.objectives.values() for o in Objective.classes_of(spec)]
        components: dict[str, Any] = {owner.__name__: owner for owner in classes}
        components[getattr(environment, "id", "its libraries")] = environment.outside_code()
        for learner in {variant.learner for variant in variants}:
            components[f"the libraries of {learner.name}"] = learner.outside_code()
        return {
            "components": {
                name: snapshot.fingerprint(components[name]) for name in sorted(components)
            },
            "definitions": snapshot.parts(list(components.values())),
            "inputs": self.inputs,
        }

    def experience_key(self, run: int) -> str:
        identity = self.source.identity(self.config["experience"], self.seed, run)
        sizes = [run, self.steps, self.config["episodes"]]
        return digest(self.config["environment"], identity, sizes, self.code["experience"])

    @functools.cached_property
    def inputs(self) -> dict[str, Any]:
        """For each run, the digests that take reading the user's files. Jobs get them frozen."""
        runs = range(self.runs)
        return {
            "experience": [self.experience_key(run) for run in runs],
            "objectives": {
                name: [objective.identity(self.source, run) for run in runs]
                for name, objective in self.scorers.items()
            },
        }

    def policy_key(self, variant: Variant, run: int) -> str:
        every = min(self.config["checkpoint_every"], self.steps)
        seed = self.seed if variant.learner.draws(variant.recipe) else None
        return digest(self.inputs["experience"][run], variant.identity, every, seed)

    def returns_key(self, variant: Variant, run: int, objective: str, depth: Depth) -> str:
        own = [self.objectives[objective], self.inputs["objectives"][objective][run]]
        some = depth.checkpoints if len(depth.checkpoints) < len(self.checkpoints) else None
        sizes = [some, min(depth.samples, self.scorers[objective].samples)]
        code = self.code["objectives"][objective]
        return digest(self.policy_key(variant, run), self.seed, own, sizes, code)
