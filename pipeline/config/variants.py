"""A variant: the settings of a learner that run the same code."""

import functools
import json
import math
from collections.abc import Container
from typing import Any, NamedTuple, cast

import numpy as np

from pipeline.component import Component, Parameter, Spec
from pipeline.config.design import TIMES
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.environments.base import Environment
from pipeline.experience.target import Target
from pipeline.learners.base import RESERVED, Learner, Recipe
from pipeline.policies.family import Family


class Factor(NamedTuple):
    """Some rows of one axis, or of axes that are zipped, with their real values."""

    rows: np.ndarray
    """Their places in the lists."""
    real: dict[str, np.ndarray]


def lane_order(name: str) -> tuple[bool, str]:
    """Sorts real parameters so that like traces lie side by side."""
    return name != "lambda", name


def feature_column(key: str, name: str, taken: Container[str]) -> str:
    """What results call a parameter of the features under a learner's `key`."""
    plain = key == "features" and name not in taken and name not in RESERVED
    return name if plain else f"{key}.{name}"


class Variant:
    """The settings of a learner that differ in real parameters only, and so can share lanes.

    They are the product of the `factors`. `values` is (settings, real parameters).
    """

    def __init__(
        self,
        classes: dict[str, type[Component]],
        parameters: dict[str, Parameter],
        fixed: Spec,
        factors: dict[int, Factor],
        ties: dict[str, str],
        target: Spec | None,
        imported: Spec | None = None,
        single: bool = False,
    ) -> None:
        self.fixed, self._factors, self._ties = fixed, factors, ties
        self.parameters = parameters
        self.names = sorted((k for k, p in self.parameters.items() if p.is_real), key=lane_order)
        self.learner = cast(type[Learner], classes["name"])
        single = single and self.learner.has_precision
        self.recipe = Recipe(classes, fixed, self.names, target, imported, single)
        kinds = {key: p.kind for key, p in parameters.items() if p.kind and p.kind.nested}
        self.nested_specs = {key: fixed[key] for key in kinds if fixed[key]}
        self.classes = list(classes.values())
        for key, spec in sorted(self.nested_specs.items()):
            self.classes += kinds[key].classes_of(spec)
        self.classes += Target.classes_of(Target.expand(target)) if target else []
        code = [sorted(map(fingerprint, self.classes)), self.learner.outside_code()]
        self.identity = digest(
            fixed, self.names, code, target, imported and imported["digest"], single
        )
        self.most = math.prod(len(factor.rows) for factor in factors.values())
        """The count, but for settings that ties make equal."""

    @property
    def count(self) -> int:
        return len(self.values) if self._ties else self.most

    @property
    def content(self) -> str:
        """Equal for two variants of one grid if they hold the same settings."""
        real = [
            {k: v.tolist() for k, v in f.real.items()} for f in self._factors.values() if f.real
        ]
        return digest(self.identity, real)

    @property
    def values(self) -> np.ndarray:
        return self._expanded[0]

    @property
    def rows(self) -> dict[int, np.ndarray]:
        """For each factor, every setting's place in its lists."""
        return {
            number: self._spread(number, factor.rows)[self._expanded[1]]
            for number, factor in self._factors.items()
        }

    def _spread(self, number: int, column: np.ndarray) -> np.ndarray:
        """A factor's column, for every row of the product."""
        sizes = [len(factor.rows) for factor in self._factors.values()]
        after = math.prod(sizes[list(self._factors).index(number) + 1 :])
        return np.tile(np.repeat(column, after), self.most // (len(column) * after))

    @functools.cached_property
    def _expanded(self) -> tuple[np.ndarray, Any]:
        """The values, and which rows of the product they are."""
        columns = {
            axis: self._spread(number, column)
            for number, factor in self._factors.items()
            for axis, column in factor.real.items()
        }
        with np.errstate(over="ignore", invalid="ignore"):
            for name, other in self._ties.items():
                columns[name] = columns[name + TIMES] * columns[other] + 0.0
        values = np.array([columns[name] for name in self.names], np.float64)
        values = values.reshape(len(self.names), self.most).T.copy()
        if not self._ties:
            return values, slice(None)
        kept = np.sort(np.unique(values, axis=0, return_index=True)[1])  # all multiples of 0 are 0
        return values[kept], kept

    def family(self, environment: Environment) -> Family:
        family = self.learner.family(self.recipe, environment)
        if self.recipe.single:
            family.itemsize = 4
        return family

    def columns(self, values: np.ndarray) -> dict[str, Any]:
        """Every parameter of these settings, the features' included, as results name them."""
        columns = {
            name: json.dumps(value, sort_keys=True)
            if isinstance(value, list | tuple | dict)
            else value
            for name, value in self.fixed.items()
        }
        columns |= dict(zip(self.names, values.T, strict=True))
        for key, spec in self.nested_specs.items():
            for name in spec.keys() - {"name"}:
                columns[feature_column(key, name, self.parameters)] = spec[name]
        return {
            name: value if name in self.names else repeated(value, len(values))
            for name, value in sorted(columns.items())
            if value is not None
        }


def repeated(value: Any, count: int) -> np.ndarray:
    """A column of `count` rows for a parameter's value. What NumPy cannot hold becomes JSON."""
    listed = isinstance(value, list | tuple) and all(
        isinstance(item, int | float) for item in value
    )
    plain = isinstance(value, str | int | float) or (listed and value)
    array = np.array(value if plain else json.dumps(value, sort_keys=True))
    return np.broadcast_to(array, (count, *array.shape))
