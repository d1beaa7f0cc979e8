"""A checked experiment: its components, its cells, and the keys that results are stored under."""

import copy
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipeline.component import Spec
from pipeline.core import fingerprint
from pipeline.core.construction import Built, Construction, Record
from pipeline.core.digests import digest
from pipeline.core.libraries import is_users
from pipeline.core.opened_files import Reads
from pipeline.environments.base import Environment
from pipeline.environments.unknown import Absent
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experiments import constructions
from pipeline.experiments.design import Design
from pipeline.experiments.settings import Grid, Variant
from pipeline.learners.base import Curves, Learned, Training
from pipeline.objectives.base import Objective, Trial, score_policy
from pipeline.policies.acting import Policy
from pipeline.stats import racing


class Fidelity(NamedTuple):
    """How thoroughly a cell is evaluated."""

    checkpoints: list[int]
    samples: int
    """The most returns that a checkpoint gets."""


def _unavailable(run: int) -> np.ndarray:
    raise UserError("experience cannot be read while planning; read it when the work is done")


def _imported(config: dict[str, Any], label: str) -> Spec | None:
    """A `Recipe.imported`, if the label is one of curves from elsewhere."""
    found = config.get("imported", {})
    own = found.get("digests", {}).get(label)
    return own and found | {"label": label, "digest": digest(own, found["objective"])}


class _Scorer:
    """A learner's `Scorer`, made of one run's objectives."""

    def __init__(self, objectives: dict[str, Objective], environment: Environment) -> None:
        self.objectives, self.environment = objectives, environment
        self.samples = {name: objective.samples for name, objective in objectives.items()}
        self.from_policies = [name for name, one in objectives.items() if not one.from_training]

    def score(self, objective: str, policy: Policy, step: int) -> Curves:
        scores = score_policy(self.objectives[objective], policy, step, self.samples[objective])
        diagnostics = {f"{objective}.{name}": own[0] for name, own in scores.diagnostics.items()}
        return {objective: scores.returns[0], **diagnostics}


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
        regular = np.r_[np.arange(0, self.steps, config["checkpoint_every"]), self.steps]
        self.checkpoints = np.array(config.get("checkpoints", regular))
        single = config.get("precision") == "single"
        self.grids = {
            label: Grid(
                Design.of(config, label), config.get("predict"), _imported(config, label), single
            )
            for label in config["learners"]
        }
        self._memos: Callable[[int], dict[str, Any]] = functools.lru_cache(16)(lambda run: {})
        self.objectives: dict[str, Spec] = {
            spec["name"]: spec for spec in config["evaluation"]["objectives"]
        }
        count = len(self.checkpoints)
        self.full = Fidelity(list(range(count)), 2**62)
        self.light = Fidelity(racing.light_checkpoints(count).tolist(), racing.LIGHT_SAMPLES)
        self.passed: MutableMapping[str, Any] = {}
        """Records of trial builds that are known to repeat."""
        self.original: Environment | None = None
        """If set, new environments are copies of this one, and their `setup` does not run again."""
        self.cells_folder: Path | None = None
        """Holds the folders in which agents keep their own files."""
        self.on_read: Callable[[str, Reads], None] | None = None
        """Records the files that a cell of an agent has read, under its variant's identity."""

    @property
    def settings(self) -> int:
        return sum(grid.count for grid in self.grids.values())

    def races(self, label: str) -> bool:
        grid = self.grids[label]
        return self.config["search"] == "race" and grid.count > 1 and not grid.imported

    def keeps(self, label: str) -> bool:
        """Whether all of a learner's cells get a policy shard. Those without weights are small."""
        return self.keeps_all or not self.grids[label].stores_weights

    def new_environment(self) -> Environment:
        if self.config["environment"] is None:
            return Absent()
        return copy.deepcopy(self.original) or Environment.create(self.config["environment"])

    def new_source(self) -> Source:
        """A source of experience on a new environment. Threads must not share either."""
        source = Source.create(self.config["experience"])
        if self.config["environment"] is None:
            source.environment = self.new_environment()
        else:
            source.setup(self.new_environment())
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
        def scorer(run: int) -> _Scorer:
            source = self.new_source()
            objectives = self.objectives_for(variant, run, experience, source)
            return _Scorer(objectives, source.environment)

        return Training(
            variant.recipe, values, runs, self.new_environment(), self.seed,
            self.checkpoints, self.config["episodes"], None if self.source.online else experience,
            self.new_source, swept=variant.count, scorer=scorer,
            folder=functools.partial(self.folder, variant),
            on_read=self.on_read and functools.partial(self.on_read, variant.identity),
        )  # fmt: skip

    def folder(self, variant: Variant, values: np.ndarray, run: int) -> Path:
        """A cell's own folder. Like a shard's name, its path holds a digest of all that it depends on."""
        assert self.cells_folder
        words = variant.recipe.describe(values).replace(" with ", ",", 1)
        setting = re.sub(r"[^A-Za-z0-9_=.,+-]", "", words).lstrip(".")[:120]
        key = digest(self.policy_key(variant, run), values.tolist())[:12]
        return self.cells_folder / setting / f"run{run:03}-{key}"

    @property
    def notes(self) -> list[str]:
        """Lines that say how a log, or curves from elsewhere, were read."""
        found = (self.config.get(key, {}) for key in ("inventory", "imported"))
        return [line for one in found for line in one.get("notes", [])]

    def length(self, run: int) -> int:
        """How many steps a run learns from. That of a log may be shorter than `steps`."""
        inventory = self.config.get("inventory")
        return min(inventory["lengths"][run], self.steps) if inventory else self.steps

    def train(self, variant: Variant, training: Training) -> Iterator[Learned]:
        """Where a run is shorter than `steps`, later checkpoints repeat its last one."""
        for length, runs in itertools.groupby(training.runs, self.length):
            own = np.r_[self.checkpoints[self.checkpoints < length], length]
            repeated = np.minimum(np.arange(len(self.checkpoints)), len(own) - 1)
            part = dataclasses.replace(training, runs=list(runs), checkpoints=own)
            for learned in variant.learner.train(part):
                if len(own) < len(repeated):
                    curves = {name: curve[:, repeated] for name, curve in learned.curves.items()}
                    learned = learned._replace(weights=learned.weights[:, repeated], curves=curves)
                yield learned

    def objectives_for(
        self,
        variant: Variant,
        run: int = 0,
        experience: Callable[[int], np.ndarray] = _unavailable,
        source: Source | None = None,
    ) -> dict[str, Objective]:
        """The objectives, each set up to evaluate one run of a variant."""
        trial = self._trial(variant, run, experience, source or self.new_source(), self._memos(run))
        return {name: self._objective(name, trial) for name in self.objectives}

    def _trial(
        self,
        variant: Variant,
        run: int,
        experience: Callable[[int], np.ndarray],
        source: Source,
        memo: dict[str, Any],
    ) -> Trial:
        family = variant.family(source.environment).in_run(self.seed, run)
        return Trial(source, family, self.seed, run, functools.partial(experience, run), memo)

    def _objective(self, name: str, trial: Trial) -> Objective:
        objective = Objective.create(self.objectives[name])
        objective.setup(trial)
        return objective

    @property
    def variants(self) -> list[Variant]:
        return [variant for grid in self.grids.values() for variant in grid.variants]

    @property
    def agents(self) -> list[str]:
        """The identities of the variants that are agents."""
        return [variant.identity for variant in self.variants if variant.learner.own_process]

    @functools.cached_property
    def _generating(self) -> list[Any]:
        """The code that makes experience."""
        environment = self.source.environment
        sources = Source.classes_of(self.config["experience"])
        return [type(environment), environment.dependencies(), *sources]

    @functools.cached_property
    def code(self) -> dict[str, Any]:
        """Fingerprints of the code that each stage runs."""
        return {
            "experience": list(map(fingerprint.fingerprint, self._generating)),
            "learners": [variant.identity for variant in self.variants],
            "objectives": {
                name: list(map(fingerprint.fingerprint, Objective.classes_of(spec)))
                for name, spec in self.objectives.items()
            },
        }

    @functools.cached_property
    def _setting_up(self) -> str:
        """A digest of what every construction starts from."""
        given = [self.config["environment"], self.config["experience"], self.seed]
        return digest(given, self.code["experience"], self.code["objectives"], self.objectives)

    def construction_key(self, variant: Variant | None = None, objective: str = "") -> str:
        """Where `built` has the experience's components, a variant's, or its objective."""
        return f"{self._setting_up} {variant.identity if variant else ''} {objective}"

    def constructions(self) -> Iterator[Construction]:
        """The ways in which users' components are built here. Built-in ones need no trial."""
        source, key = self.source, self.construction_key
        scoring = {name: Objective.classes_of(spec) for name, spec in self.objectives.items()}
        scoring = {name: code for name, code in scoring.items() if any(map(is_users, code))}
        classes = [one for one in self._generating if isinstance(one, type)]
        if any(map(is_users, classes)) or constructions.has_own_gymnasium_code(source.environment):
            build = functools.partial(constructions.of_experience, self.new_source)
            yield Construction(key(), self._generating, build)
        for variant in {variant.identity: variant for variant in self.variants}.values():
            if any(map(is_users, variant.classes)):
                build = functools.partial(constructions.of_learner, variant, source)
                is_agent = variant.learner.own_process
                yield Construction(key(variant), variant.classes, build, is_agent, not is_agent)
            for name, code in scoring.items():
                build = functools.partial(self._try_objective, variant, name)
                yield Construction(key(variant, name), code, build, in_python=True)

    def _try_objective(self, variant: Variant, name: str) -> Built:
        trial = self._trial(variant, 0, _unavailable, self.source, {})
        self._objective(name, trial)
        return Built([trial, trial.source, trial.environment, trial.family, trial.experience])

    @functools.cached_property
    def built(self) -> dict[str, Record]:
        """What each of the `constructions` produces."""
        return {one.key: one.record(self.passed) for one in self.constructions()}

    @property
    def components(self) -> dict[str, Any]:
        """All the code that results depend on, under names for people."""
        environment, variants = self.source.environment, self.variants
        classes = [type(environment), *Source.classes_of(self.config["experience"])]
        classes += [owner for variant in variants for owner in variant.classes]
        classes += [o for spec in self.objectives.values() for o in Objective.classes_of(spec)]
        components: dict[str, Any] = {owner.__name__: owner for owner in classes}
        components[getattr(environment, "id", "its libraries")] = environment.dependencies()
        for learner in {variant.learner for variant in variants}:
            components[f"the libraries of {learner.name}"] = learner.dependencies()
        return components

    @property
    def provenance(self) -> dict[str, Any]:
        """What the keys rest on, piece by piece, so that a later plan can say what has changed."""
        components, snapshot = self.components, fingerprint.current
        return {
            "components": {
                name: snapshot.fingerprint(components[name]) for name in sorted(components)
            },
            "definitions": snapshot.parts(list(components.values())),
            "built": self.built,
            "inputs": self.inputs,
        }

    def experience_key(self, run: int) -> str:
        identity = self.source.identity(self.config["experience"], self.seed, run)
        sizes = [run, self.steps, self.config["episodes"]]
        made = [self.code["experience"], self.built.get(self.construction_key())]
        return digest(self.config["environment"], identity, sizes, made)

    @functools.cached_property
    def inputs(self) -> dict[str, Any]:
        """For each run, the digests that take reading the user's files. Jobs get them frozen.

        A plan adds those that agents have read and that were `edited` since.
        """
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
        made = [variant.identity, self.built.get(self.construction_key(variant))]
        if edited := self.inputs.get("edited", {}).get(variant.identity):
            made.append(edited)
        return digest(self.inputs["experience"][run], made, every, seed)

    def returns_key(self, variant: Variant, run: int, objective: str, fidelity: Fidelity) -> str:
        own = [self.objectives[objective], self.inputs["objectives"][objective][run]]
        some = fidelity.checkpoints if len(fidelity.checkpoints) < len(self.checkpoints) else None
        sizes = [some, min(fidelity.samples, self.scorers[objective].samples)]
        built = self.built.get(self.construction_key(variant, objective))
        made = [self.code["objectives"][objective], built]
        return digest(self.policy_key(variant, run), self.seed, own, sizes, made)
