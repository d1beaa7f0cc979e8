"""Expands a learner's sweep into settings, grouped by the code that they run."""

import functools
import itertools
import json
import math

import numpy as np

from pipeline.component import REQUIRED, Component, Spec
from pipeline.config.design import TIMES, Design, Sweep, distinct
from pipeline.config.parts import Owned, combinations
from pipeline.config.variants import Factor, Variant, lane_order, repeated
from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.learners.base import RESERVED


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
