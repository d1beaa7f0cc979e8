"""Expands a learner's sweep into settings.

A sweep first combines learners and parts by name. The settings of one combination that differ only
in real numbers form a `Variant`, and a `Grid` holds all the variants of a learner.
"""

import functools
import itertools
import json
import math
from collections.abc import Container, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from pipeline.component import REQUIRED, Component, NonNegative, Parameter, Spec
from pipeline.core import limits
from pipeline.core.digests import digest
from pipeline.core.fingerprint import fingerprint
from pipeline.core.libraries import is_users
from pipeline.environments.base import Environment
from pipeline.errors import UserError
from pipeline.experience.target import Target
from pipeline.experiments.design import TIMES, Design, Sweep, distinct
from pipeline.learners.base import RESERVED, Learner, Recipe
from pipeline.learners.members import prefixes
from pipeline.learners.team import Team
from pipeline.policies.family import Family

Owned = dict[str, tuple[type[Component], Parameter]]


def is_part(parameter: Parameter) -> bool:
    """Whether it is a part, such as a critic: chosen by name, its parameters beside the learner's."""
    return bool(parameter.kind and not parameter.kind.nested)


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
    for learner in map(Learner.named, dict.fromkeys(sweep["name"])):
        if issubclass(learner, Team):
            yield from _teams(learner, sweep)
            continue
        options: dict[str, list[type[Component]]] = {"name": [learner]}
        for role, parameter in learner.parameters().items():
            if parameter.kind and is_part(parameter):
                options[role] = list(
                    map(parameter.kind.named, dict.fromkeys(sweep.get(role, [parameter.default])))
                )
        for chosen in itertools.product(*options.values()):
            owners = sorted(chosen, key=is_users)  # of two with one name, a user's is the one
            tables = {owner: owner.parameters() for owner in owners}
            tables[learner] = learner.swept_parameters(sweep)
            yield (
                dict(zip(options, chosen, strict=True)),
                {key: (owner, p) for owner, table in tables.items() for key, p in table.items()},
            )


def _teams(team: type[Team], sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """Each choice of all agents' learners and parts. Agents that share a part have the same one."""
    each = [list(_agents(prefix, sweep)) for prefix in prefixes(sweep)]
    limits.check("combinations of names in a learner", math.prod(map(len, each)))
    for chosen in itertools.product(*each):
        classes: dict[str, type[Component]] = {"name": team}
        owned: Owned = {key: (team, parameter) for key, parameter in team.parameters().items()}
        for own, parameters in chosen:
            classes, owned = classes | own, owned | parameters
        if all(own.items() <= classes.items() for own, _ in chosen):
            yield classes, owned


def _agents(prefix: str, sweep: Sweep) -> Iterator[tuple[dict[str, type[Component]], Owned]]:
    """One agent's combinations, under the keys that the team has for them."""
    written = {axis.removesuffix(TIMES) for axis in sweep}

    def key_for(name: str) -> str:
        return name if name in written and prefix + name not in written else prefix + name

    names = {axis.removeprefix(prefix) for axis in sweep}
    for classes, owned in combinations(
        {n: sweep[key_for(n)] for n in names if key_for(n) in sweep}
    ):
        del owned["agents"]
        yield {key_for(k): v for k, v in classes.items()}, {key_for(k): v for k, v in owned.items()}


def annotation_of(design: Design, axis: str) -> Any:
    """The type of an axis's values. A multiple may be any number from 0."""
    if axis.endswith(TIMES):
        return NonNegative
    if axis in design.inner:
        key, name = design.inner[axis]
        entry = next(entry for entry in design.sweep[key] if entry and name in entry)
        kind: Any = _parameter(design, key).kind
        return kind.named(entry["name"]).parameters()[name].annotation
    return _parameter(design, axis).annotation


def _parameter(design: Design, key: str) -> Parameter:
    return next(own[key][1] for _, own in combinations(design.sweep) if key in own)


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
        code = [sorted(map(fingerprint, self.classes)), self.learner.dependencies()]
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


class Grid:
    """All settings of one learner."""

    def __init__(
        self, design: Design, target: Spec | None = None, imported: Spec | None = None,
        single: bool = False,
    ) -> None:  # fmt: skip
        self.design, self.sweep, self.imported = design, design.sweep, imported
        self._given = target, imported, single
        self._groups = distinct(map(design.group, self.sweep))
        self.variants: list[Variant] = []
        nested = dict.fromkeys(key for key, _ in design.inner.values())
        for classes, parameters in combinations(self.sweep):
            if reserved := parameters.keys() & RESERVED:
                raise UserError(f"a learner's parameter cannot be called {reserved.pop()!r}")
            names = {role: owner.name for role, owner in classes.items()}
            keys = [key for key in nested if key in parameters]
            for entries in itertools.product(*(distinct(self.sweep[key]) for key in keys)):
                self._add(classes, parameters, names | dict(zip(keys, entries, strict=True)))
        if nested:  # two entries may list the same features
            self.variants = list({v.content: v for v in reversed(self.variants)}.values())[::-1]
        limits.check("settings in an experiment", sum(variant.most for variant in self.variants))
        self.count = sum(variant.count for variant in self.variants)
        kinds = {(v.learner.stores_weights, v.learner.own_process): v for v in self.variants}
        if len(kinds) > 1:
            mixed = " and ".join(variant.learner.name for variant in kinds.values())
            raise UserError(f"{mixed} are learners of different kinds; give each its own label")
        ((self.stores_weights, self.own_process),) = kinds

    def _add(self, classes: dict[str, type[Component]], parameters: Owned, chosen: Spec) -> None:
        """The variants that have these parts, and these entries of swept features."""
        inner = {
            axis: (key, name)
            for axis, (key, name) in self.design.inner.items()
            if name in (chosen.get(key) or ())
        }
        allowed = {key: [value] for key, value in chosen.items()}
        allowed |= {axis: chosen[key][name] for axis, (key, name) in inner.items()}
        ties = {name: other for name, other in self.design.ties.items() if name in parameters}
        real = {key + TIMES * (key in ties) for key, (_, p) in parameters.items() if p.is_real}
        applying = allowed.keys() | parameters.keys() | real
        defaults = {
            key: parameter.default
            for key, (_, parameter) in parameters.items()
            if key not in self.sweep and key not in ties
        }
        for key in (key for key, default in defaults.items() if default is REQUIRED):
            owner = parameters[key][0].name  # only a stored section can lack one
            raise UserError(
                f"{owner} now needs {key}, so it is not the one that made these results"
            )
        options = {
            number: _split({axis: self.sweep[axis] for axis in axes}, real, allowed)
            for number, group in enumerate(self._groups)
            if (axes := [axis for axis in group if axis in applying])
        }
        count = len(self.variants) + math.prod(map(len, options.values()))
        limits.check("combinations of names in a learner", count)
        constant = {key: np.array([defaults.pop(key)], float) for key in real & defaults.keys()}
        own_parameters = {key: parameter for key, (_, parameter) in parameters.items()}
        for picked in itertools.product(*options.values()):
            fixed = chosen | defaults | {k: v for own, _ in picked for k, v in own.items()}
            for axis, (key, name) in inner.items():
                fixed[key] = fixed[key] | {name: fixed.pop(axis)}
            factors = [
                (number, factor) for number, (_, factor) in zip(options, picked, strict=True)
            ]
            factors.sort(key=lambda item: sorted(map(lane_order, item[1].real)))
            factors.append((len(self._groups), Factor(np.zeros(1, np.int64), constant)))
            self.variants.append(
                Variant(classes, own_parameters, fixed, dict(factors), ties, *self._given)
            )

    @functools.cached_property
    def positions(self) -> list[np.ndarray]:
        """For each variant, its settings' numbers in the product of the lists, the last fastest."""
        digits = []
        for variant in self.variants:
            digits.append(np.zeros((len(self._groups) + 1, variant.count), np.int64))
            for number, rows in variant.rows.items():
                digits[-1][number] = rows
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
            if (
                None in options and name in self.design.swept
            ):  # a choice, unlike one that does not apply
                for variant, part in zip(self.variants, parts, strict=True):
                    if name in variant.fixed:
                        chosen = part[name][0].item() if name in part else "none"
                        part[name] = repeated(str(chosen), variant.count)
        for axis in self.design.swept:
            if axis in self.design.inner or axis.endswith(TIMES):
                self._add_axis(axis, parts)
        columns = {}
        for name in dict.fromkeys([*self.design.parameters, *itertools.chain(*parts)]):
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

    def _add_axis(self, axis: str, parts: list[dict[str, np.ndarray]]) -> None:
        """A column for an axis that is no parameter of the learner, in the variants that have it."""
        group, listed = self._groups.index(self.design.group(axis)), self.sweep[axis]
        if axis.endswith(TIMES):
            for variant, part in zip(self.variants, parts, strict=True):
                if axis.removesuffix(TIMES) in variant.names:
                    part[axis] = np.array(listed)[variant.rows[group]]
            return
        key, name = self.design.inner[axis]
        forms = {(type(value), repeated(value, 1).shape) for value in listed}
        for variant, part in zip(self.variants, parts, strict=True):
            if name in (spec := variant.nested_specs.get(key, {})):
                text = "none" if spec[name] is None else json.dumps(spec[name], sort_keys=True)
                part[axis] = repeated(spec[name] if len(forms) == 1 else text, variant.count)


def _split(lists: Sweep, real: set[str], allowed: Sweep) -> list[tuple[Spec, Factor]]:
    """The distinct rows of zipped lists that are `allowed`, grouped by their values that are not real."""
    numbers = sorted(real & lists.keys(), key=lane_order)
    others = [axis for axis in lists if axis not in real]
    permitted = {axis: set(map(repr, allowed[axis])) for axis in others if axis in allowed}
    groups: dict[str, tuple[Spec, list[int]]] = {}
    for row, values in enumerate(zip(*(lists[axis] for axis in others), strict=True)):
        fixed = dict(zip(others, values, strict=True))
        if all(repr(fixed[axis]) in own for axis, own in permitted.items()):
            groups.setdefault(repr(values), (fixed, []))[1].append(row)
    table = np.array([lists[axis] for axis in numbers], np.float64).T
    found = []
    for fixed, members in groups.values() if others else [({}, list(range(len(table))))]:
        first = np.unique(table[members], axis=0, return_index=True)[1] if numbers else [0]
        rows = np.array(members)[first]
        found.append((fixed, Factor(rows, {a: table[rows, n] for n, a in enumerate(numbers)})))
    return found
