"""Expands a learner's sweep into settings, grouped by the code that they run."""

import functools
import itertools
import json
import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from pipeline.component import Component, Parameter, Spec
from pipeline.core import limits
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.behaviours.base import Behaviour
from pipeline.features.base import Features
from pipeline.learners.base import Learner, Recipe
from pipeline.policies.family import Family

Sweep = dict[str, list[Any]]
RESERVED = {"run", "ran", "diverged_at", "steps", "weights", "returns", "cut_off", "setting"}
Owned = dict[str, tuple[type[Component], Parameter]]


def is_part(parameter: Parameter) -> bool:
    """Whether it is a part, such as a critic: chosen by name, its parameters beside the learner's."""
    return parameter.kind not in (None, Features)


def part_parameters(learner: type[Learner]) -> dict[tuple[str, str], dict[str, Parameter]]:
    """The parameters of every part that the learner could have, by role and name."""
    return {
        (role, name): part.parameters()
        for role, parameter in learner.parameters().items()
        if parameter.kind and is_part(parameter)
        for name, part in parameter.kind.registered().items()
    }


def combinations(sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """Each choice of learner and parts, with the parameters that then apply."""
    for learner in map(Learner.named, sweep["name"]):
        options: dict[str, list[type[Component]]] = {"name": [learner]}
        for role, parameter in learner.parameters().items():
            if parameter.kind and is_part(parameter):
                options[role] = list(
                    map(parameter.kind.named, sweep.get(role, [parameter.default]))
                )
        for chosen in itertools.product(*options.values()):
            owners = sorted(chosen, key=is_users)  # of two with one name, a user's is the one
            yield (
                dict(zip(options, chosen, strict=True)),
                {key: (owner, p) for owner in owners for key, p in owner.parameters().items()},
            )


class Variant:
    """The settings of a learner that differ in real parameters only, and so can share lanes.

    `values` is (settings, real parameters), in an order that keeps like traces side by side.
    """

    def __init__(
        self, classes: dict[str, type[Component]], fixed: Spec, real: Sweep, target: Spec | None
    ) -> None:
        self.fixed = fixed
        self.names = sorted(real, key=lambda name: (name != "lambda", name))
        self.axes = [sorted(real[name]) for name in self.names]
        self.count = math.prod(map(len, self.axes))
        self.recipe = Recipe(classes, fixed, self.names, target)
        self.learner = cast(type[Learner], classes["name"])
        self.feature_specs = {
            key: fixed[key]
            for key, parameter in self.learner.parameters().items()
            if parameter.kind is Features and fixed[key]
        }
        self.classes = list(classes.values())
        for _, spec in sorted(self.feature_specs.items()):
            self.classes += Features.classes_of(spec)
        self.classes += Behaviour.classes_of(target["policy"]) if target else []
        code = [sorted(map(fingerprint, self.classes)), self.learner.outside_code()]
        self.identity = digest(fixed, self.names, code, target)

    @functools.cached_property
    def values(self) -> np.ndarray:
        grids = np.meshgrid(*self.axes, indexing="ij")
        return np.array(grids, np.float64).reshape(len(self.names), self.count).T.copy()

    def family(self, environment: Environment) -> Family:
        return self.learner.family(self.recipe, environment)

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        """Every parameter of these settings, the features' included, as results name them."""
        columns = {
            name: json.dumps(value, sort_keys=True)
            if isinstance(value, list | tuple | dict)
            else value
            for name, value in self.fixed.items()
        }
        columns |= dict(zip(self.names, values.T, strict=True))
        for key, spec in self.feature_specs.items():
            for name in spec.keys() - {"name"}:
                plain = key == "features" and name not in self.fixed.keys() | self.names | RESERVED
                columns[name if plain else f"{key}.{name}"] = spec[name]
        return {
            name: value if name in self.names else _repeated(value, len(values))
            for name, value in sorted(columns.items())
            if value is not None
        }


def _repeated(value: Any, count: int) -> np.ndarray:
    listed = isinstance(value, list | tuple) and all(
        isinstance(item, int | float) for item in value
    )
    plain = isinstance(value, str | int | float) or (listed and value)
    array = np.array(value if plain else json.dumps(value, sort_keys=True))
    return np.broadcast_to(array, (count, *array.shape))


class Grid:
    """All settings of one learner."""

    def __init__(self, sweep: Sweep, target: Spec | None = None) -> None:
        self.sweep = sweep
        self.variants: list[Variant] = []
        for classes, parameters in combinations(sweep):
            names = {role: owner.name for role, owner in classes.items()}
            options = {key: sweep.get(key, [p.default]) for key, (_, p) in parameters.items()}
            real = {key: options.pop(key) for key, (_, p) in parameters.items() if p.is_real}
            options = {key: values for key, values in options.items() if key not in names}
            if reserved := parameters.keys() & RESERVED:
                raise UserError(f"a learner's parameter cannot be called {reserved.pop()!r}")
            count = len(self.variants) + math.prod(map(len, options.values()))
            limits.check("combinations of names in a learner", count)
            for chosen in itertools.product(*options.values()):
                fixed = names | dict(zip(options, chosen, strict=True))
                self.variants.append(Variant(classes, fixed, real, target))
        self.count = sum(variant.count for variant in self.variants)

    @functools.cached_property
    def positions(self) -> list[np.ndarray]:
        """For each variant, its settings' numbers in the product of the lists, the last fastest."""
        digits = []
        for variant in self.variants:
            digit = np.zeros((len(self.sweep), variant.count), np.int64)
            for row, (key, written) in enumerate(self.sweep.items()):
                if key in variant.names:
                    column = variant.values[:, variant.names.index(key)]
                    digit[row] = np.argsort(written)[np.searchsorted(sorted(written), column)]
                elif key in variant.fixed:
                    digit[row] = written.index(variant.fixed[key])
            digits.append(digit)
        numbers = np.argsort(np.lexsort(np.hstack(digits)[::-1]))
        return np.split(numbers, np.cumsum([variant.count for variant in self.variants])[:-1])

    def locate(self, setting: int) -> tuple[int, int]:
        """A setting's variant, and its row in that variant's values."""
        places = (
            np.flatnonzero(positions == range(self.count)[setting]) for positions in self.positions
        )
        return next((variant, int(rows[0])) for variant, rows in enumerate(places) if len(rows))

    def columns(self) -> dict[str, np.ndarray]:
        """The parameters of all settings. One that does not apply is NaN, or empty text."""
        parts = [variant.columns(variant.values) for variant in self.variants]
        for name, options in self.sweep.items():
            if None in options and len(options) > 1:  # a choice, unlike one that does not apply
                for variant, part in zip(self.variants, parts, strict=True):
                    if name in variant.fixed:
                        chosen = part[name][0].item() if name in part else "none"
                        part[name] = _repeated(str(chosen), variant.count)
        columns = {}
        for name in dict.fromkeys([*self.sweep, *itertools.chain(*parts)]):
            present = [
                (part[name], at)
                for part, at in zip(parts, self.positions, strict=True)
                if name in part
            ]
            if len({values.shape[1:] for values, _ in present}) != 1:
                continue
            dtype = np.result_type(*(values for values, _ in present))
            if len(present) < len(parts) and dtype.kind != "U":
                dtype = np.dtype(np.float64)
            column = np.zeros((self.count, *present[0][0].shape[1:]), dtype)
            if dtype.kind == "f":
                column[:] = np.nan
            for values, at in present:
                column[at] = values
            columns[name] = column
        return columns
