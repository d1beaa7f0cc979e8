"""Holds a notebook's result to the code, values and files of the call that made it."""

import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pipeline.component import Component
from pipeline.core import construction
from pipeline.core.construction import Construction
from pipeline.core.libraries import is_users
from pipeline.core.saved_state import AGAIN, Place, SavedState
from pipeline.errors import UserError
from pipeline.experience.base import Source
from pipeline.experiments.base import Experiment
from pipeline.experiments.settings import Variant
from pipeline.policies.family import Family
from pipeline.policies.linear import Linear


class AtCall:
    """The state of an experiment's code once it has been trained. `since_ns` is when that began."""

    def __init__(self, experiment: Experiment, since_ns: int) -> None:
        self.experiment, self._built = experiment, experiment.built
        self._inputs = experiment.inputs
        environment, code = experiment.source.environment, list(experiment.components.values())
        classes = [one for one in code if isinstance(one, type) and issubclass(one, Component)]
        places: list[Place] = [(owner._registry, owner.name) for owner in classes]
        if hasattr(environment, "inner"):
            registry = sys.modules["gymnasium"].registry
            for name, spec in registry.items():
                if not str(spec.entry_point).startswith(("gymnasium.", "ale_py.", "minigrid.")):
                    places.append((registry, name))
            if prototype := getattr(environment, "prototype", None):
                code.append(prototype.layers())
        self._state = SavedState(code, places, since_ns)
        self._families = {
            variant.identity: variant.family(environment)
            for variant in experiment.variants
            if any(map(is_users, variant.classes))
        }
        sources = Source.classes_of(experiment.config["experience"])
        self._can_copy = environment.explicit_state and not any(map(is_users, sources))
        """Whether the environment that was built at the call can stand in for new ones."""

    @property
    def needs_files(self) -> bool:
        """Whether evaluating opens data files of the user's again, which may not stay as they are."""
        spared = self.experiment.construction_key() if self._can_copy else None
        labels = (label for key, record in self._built.items() if key != spared for label in record)
        return any(label.startswith(construction.FILE) for label in labels)

    @contextlib.contextmanager
    def restored(self, variants: Sequence[Variant] = ()) -> Iterator[None]:
        """Run code as at the call. These variants and their objectives will be built meanwhile."""
        experiment, again = self.experiment, self._state.active
        with self._state.restored():
            names = ["", *experiment.objectives]
            keys = {experiment.construction_key(one, name) for one in variants for name in names}
            for one in experiment.constructions() if self._built and not again else ():
                if one.key in keys:
                    self._check(one)
                elif one.key == experiment.construction_key() and not experiment.original:
                    self._check_environment(one)
            yield

    def _check(self, built_now: Construction) -> None:
        for label in built_now.changes_since(self._built[built_now.key]):
            raise UserError(f"{label} {AGAIN}")

    def _check_environment(self, built_now: Construction) -> None:
        try:
            self._check(built_now)
        except (UserError, OSError):
            if not self._can_copy:
                raise
            self.experiment.original = self.experiment.source.environment

    def check_log(self, run: int, objective: str = "") -> None:
        """Refuse to read a run's log, or what an objective holds out of it, after an edit."""
        experiment, then = self.experiment, self._inputs
        if objective:
            now = experiment.scorers[objective].identity(experiment.source, run)
            same = now == then["objectives"][objective][run]
        else:
            same = experiment.experience_key(run) == then["experience"][run]
        if not same:
            raise UserError(f"the log of run {run} {AGAIN}")

    def family(self, variant: Variant, run: int) -> Family:
        """What a variant's weights mean in a run, whenever it is used."""
        environment, seed = self.experiment.source.environment, self.experiment.seed
        with self._state.restored():
            if not (kept := self._families.get(variant.identity)):
                return variant.family(environment).in_run(seed, run)
            shared = {id(environment): environment}
            own = copy.deepcopy(kept, shared) if isinstance(kept, Linear) else copy.copy(kept)
            family = own.in_run(seed, run)
        for name in ("probabilities", "gaussian", "table", "values"):
            if hasattr(family, name):
                setattr(family, name, self._fixed(getattr(family, name)))
        return family

    def _fixed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """The first call compiles the user's values in. Later ones only have to find that code."""
        context: Callable[[], Any] = self._state.restored

        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal context
            with context():
                result = method(*arguments, **keywords)
            context = self._state.rebound
            return result

        return call
