"""Checks a learner's section, in which any value may be a list to sweep."""

import graphlib
import typing
from collections.abc import Iterable
from typing import Any

from pipeline.component import REQUIRED, Component, Count, Parameter, Spec
from pipeline.config import checking, ranges, teams
from pipeline.config.checking import ConfigError
from pipeline.config.ranges import Interval, Values
from pipeline.config.yaml_file import Path, plain_key
from pipeline.core import limits
from pipeline.errors import choices
from pipeline.experiments.design import TIMES, Design, Sweep, distinct
from pipeline.experiments.settings import (
    Grid,
    combinations,
    feature_column,
    is_part,
    part_parameters,
)
from pipeline.features.base import Features
from pipeline.learners.base import Learner

MULTIPLE = Parameter("times", float, REQUIRED)
OPTIONS = {
    "samples": Parameter("samples", Count, None),
    "together": Parameter("together", list[str] | list[list[str]], None),
}
"""What may stand beside a learner's parameters."""


@teams.placed()
def check_sweep(written: Any, path: Path, features: Any, seed: int) -> tuple[Design, Spec]:
    """Every parameter's values, in the order written, then the defaults.

    Also returns the axes that were written as ranges, so that a warning can suggest a wider one.
    """
    section = teams.flattened(checking.mapping(written, path), path)
    names, uses = _parameters(section, path, features)
    options = {key: section.pop(key) for key in OPTIONS if key in section and key not in uses}
    design = Design({})
    shorthand: Spec = {}
    axes: dict[str, Values] = {}
    for key in section | uses:
        given, place = section.get(key), (*path, key)
        if key in names:
            axes[key] = names[key]
        elif key not in section:
            if len(uses[key]) == 1 and uses[key][0].default is not None:
                axes[key] = [uses[key][0].default]
        elif uses[key][0].kind:
            swept = InnerSweep(uses[key][0], given, place)
            axes[key] = swept.entries
            for name, values in swept.axes.items():
                axis = feature_column(key, name, uses)
                axes[axis], design.inner[axis] = values, [key, name]
                shorthand |= {axis: swept.shorthand[name]} if name in swept.shorthand else {}
        else:
            axis, parameters = key, uses[key]
            if isinstance(given, dict) and checking.mapping(given, place).keys() & {"times", "of"}:
                given, design.ties[key] = _tie(key, checking.mapping(given, place), uses, place)
                axis, parameters, place = key + TIMES, [MULTIPLE], (*place, "times")
            for parameter in parameters:
                axes[axis] = ranges.check_values(parameter, given, place)
            shorthand |= {axis: checking.mapping(given, place)} if isinstance(given, dict) else {}
    _order_ties(design, _with_keys(names, section), path)
    design.together = _together(options.get("together"), design, axes, (*path, "together"))
    drawn = _samples(options.get("samples"), axes, seed, path)
    design.sampled = list(drawn)
    zipped = {axis for group in design.together for axis in group}
    for axis, values in axes.items():
        design.sweep[axis] = drawn.get(axis) or (list if axis in zipped else distinct)(values)
    for axis in drawn.keys() & design.inner.keys():
        key, name = design.inner[axis]
        for entry in design.sweep[key]:
            if entry and name in entry:
                entry[name] = drawn[axis]
    return design, shorthand


def check_tied_values(grid: Grid, path: Path) -> None:
    """A multiple must lie within its own parameter's bounds."""
    for variant in grid.variants:
        for name in grid.design.ties.keys() & variant.names:
            column = variant.values[:, variant.names.index(name)]
            for extreme in (column.min(), column.max()):
                try:
                    checking.value(variant.parameters[name], float(extreme), (*path, name))
                except ConfigError as error:
                    message = f"as a multiple of {grid.design.ties[name]}, {error}"
                    raise ConfigError(error.path, message) from None


def _parameters(
    section: Spec, path: Path, features: Any
) -> tuple[Sweep, dict[str, list[Parameter]]]:
    """The names of the learners and parts, and what each key means to them. Adds `features`."""
    if "name" not in section:
        raise ConfigError(path, f"the key 'name' is missing. {choices('', Learner.registered())}")
    names = {"name": _names(Learner, section["name"], (*path, "name"))}
    names |= teams.agents(section, list(map(Learner.named, names["name"])), path)
    learners = [(key.removesuffix("name"), name) for key, own in names.items() for name in own]
    for prefix, name in learners:
        for key, parameter in Learner.named(name).parameters().items():
            key = prefix + key if prefix + key in section else key
            if features and key == "features":
                section.setdefault("features", features)
            if parameter.kind and is_part(parameter) and key in section:
                names[key] = _names(parameter.kind, section[key], (*path, key))

    uses: dict[str, list[Parameter]] = {}
    missing = []
    with checking.at(*path):
        for _, parameters in combinations(_with_keys(names, section)):
            for key, (owner, parameter) in parameters.items():
                if parameter not in uses.setdefault(key, []):
                    uses[key].append(parameter)
                if key not in section and parameter.default is REQUIRED:
                    missing.append(f"the key {key!r} is missing; {owner.name} needs it")
    _refuse_unused(section, uses | names | OPTIONS, [name for _, name in learners], path)
    if missing:
        raise ConfigError(path, missing[0])
    return names, uses


def _with_keys(names: Sweep, section: Spec) -> Sweep:
    """Which keys are written decides whether a team's agents share a parameter."""
    return {key: names.get(key, []) for key in section | names}


def _refuse_unused(section: Spec, known: dict[str, Any], learners: list[str], path: Path) -> None:
    for key in section.keys() - known.keys():
        users = [
            f"{role} {name}"
            for learner in map(Learner.named, dict.fromkeys(learners))
            for (role, name), parameters in part_parameters(learner).items()
            if key.rpartition(".")[2] in parameters
        ]
        if users:
            raise ConfigError(
                (*path, key),
                f"{key} applies to no setting of this learner; it is for {' or '.join(users)} "
                "only. Remove it, or choose such a part",
            )
    checking.refuse_unknown(section, known, path)


def _names(kind: type[Component], written: Any, path: Path) -> list[str]:
    return [checking.named(kind, item, place).name for item, place in ranges.listed(written, path)]


def _tie(key: str, tie: Spec, uses: dict[str, list[Parameter]], path: Path) -> tuple[Any, str]:
    """The multiples as written, and the parameter that they multiply."""
    checking.refuse_unknown(tie, {"times": None, "of": None}, path)
    if len(tie) < 2:
        raise ConfigError(path, "a tie needs both keys, as in {times: 4, of: alpha_critic}")
    real = [name for name, own in uses.items() if all(parameter.is_real for parameter in own)]
    if key not in real:
        raise ConfigError(path, f"only real numbers can be tied. {choices('', real)}")
    other, real = plain_key(tie["of"]), [name for name in real if name != key]
    if (beside := f"{key.rpartition('.')[0]}.{other}") in real:  # of the same agent
        other = beside
    if other not in real:
        raise ConfigError(
            (*path, "of"),
            f"found {checking.shown(tie['of'])}; it should name another of this learner's real "
            f"parameters. {choices(other, real)}",
        )
    return tie["times"], other


def _order_ties(design: Design, names: Sweep, path: Path) -> None:
    """Each tie comes after the one that it follows, and follows a parameter that is there."""
    try:
        sorter = graphlib.TopologicalSorter({key: [of] for key, of in design.ties.items()})
        design.ties = {key: design.ties[key] for key in sorter.static_order() if key in design.ties}
    except graphlib.CycleError as error:
        circle = error.args[1][1:]
        message = f"{' and '.join(circle)} are tied in a circle; give one of them values"
        raise ConfigError((*path, circle[0]), message) from None
    for _, parameters in combinations(names):
        for key, other in design.ties.items():
            if key in parameters and other not in parameters:
                raise ConfigError(
                    (*path, key),
                    f"{other} does not apply to every setting that has {key}; tie it to another "
                    "parameter, or split the learner in two",
                )


def _together(written: Any, design: Design, axes: dict[str, Values], path: Path) -> list[list[str]]:
    if written is None:
        return []
    several = isinstance(written, list) and all(isinstance(item, list) for item in written)
    groups: list[list[str]] = []
    for group, place in ranges.listed(written, path) if several else [(written, path)]:
        if not isinstance(group, list) or len(group) < 2:
            found = checking.shown(group)
            raise ConfigError(place, f"found {found}; it should list two parameters or more")
        groups.append([])
        for axis in (design.axis(plain_key(name)) for name in group):
            if axis not in axes:
                known = (name.removesuffix(TIMES) for name in axes)
                raise ConfigError(place, f"there is no list for {axis!r}. {choices(axis, known)}")
            if any(axis in earlier for earlier in groups):
                raise ConfigError(place, f"{axis} is named twice; put its partners in one list")
            if isinstance(axes[axis], Interval):
                raise ConfigError(place, f"{axis} is sampled, so it cannot be zipped with a list")
            key, name = design.inner.get(axis, (axis, ""))
            entries: Any = axes[key]
            if name and any(e and e.get(name, axes[axis]) != axes[axis] for e in entries):
                raise ConfigError(place, f"to zip {axis}, give all of the {key} one list for it")
            groups[-1].append(axis)
        if len({len(axes[axis]) for axis in groups[-1]}) > 1:
            sizes = _joined(f"{axis} has {len(axes[axis])}" for axis in groups[-1])
            raise ConfigError(place, f"these need the same number of values, but {sizes}")
    return groups


def _samples(written: Any, axes: dict[str, Values], seed: int, path: Path) -> Sweep:
    intervals = {axis: values for axis, values in axes.items() if isinstance(values, Interval)}
    count = checking.value(OPTIONS["samples"], written, place := (*path, "samples"))
    if intervals and not count:
        message = f"add `samples:` to say how many values of {_joined(intervals)} to draw"
        raise ConfigError(path, message)
    if count and not intervals:
        message = "nothing is sampled; give a parameter {uniform: [low, high]} or log_uniform"
        raise ConfigError(place, message)
    with checking.at(*place):
        limits.check("samples in a learner", count or 0)
    return ranges.sample(intervals, count, seed) if count else {}


def _joined(words: Iterable[str]) -> str:
    return " and ".join(words)


class InnerSweep:
    """The features, schedule or optimizer under one key: one entry, or a list of them.

    `axes` has the values of each parameter that any entry sweeps, and `shorthand` those that were
    written as ranges. In `entries`, such a parameter holds the list that the entry takes.
    """

    def __init__(self, parameter: Parameter, written: Any, path: Path) -> None:
        self.path = path
        self.shorthand: dict[str, Any] = {}
        checked = [self._entry(parameter, *item) for item in ranges.listed(written, path)]
        names = dict.fromkeys(name for _, swept in checked for name in swept)
        self.entries: list[Any] = [
            spec and spec | {name: own.get(name, [spec[name]]) for name in names if name in spec}
            for spec, own in checked
        ]
        self.axes = {name: self._axis(name) for name in names}

    def _entry(self, parameter: Parameter, written: Any, path: Path) -> tuple[Spec | None, Spec]:
        """The entry with the first of each list, and the lists."""
        section = checking.mapping(written, path) if isinstance(written, dict) else {}
        if "name" not in section:
            return checking.value(parameter, written, path), {}
        swept = {}
        assert parameter.kind
        for name, own in checking.named(parameter.kind, section["name"], path).parameters().items():
            if name in section and _sweeps(own, section[name]):
                swept[name] = ranges.check_values(own, section[name], (*path, name), ranges.NAMES)
                if isinstance(section[name], dict):
                    self.shorthand[name] = checking.mapping(section[name], path)
        first = {name: values[0] for name, values in swept.items()}
        return checking.value(parameter, section | first, path), swept

    def _axis(self, name: str) -> Values:
        lists = distinct(entry[name] for entry in self.entries if entry and name in entry)
        if len(lists) == 1:
            return lists[0]
        if any(isinstance(values, Interval) for values in lists):
            raise ConfigError(
                self.path, f"{name} is sampled, so all of these features need the same range for it"
            )
        self.shorthand.pop(name, None)
        return distinct(value for values in lists for value in values)


INHERITED = Parameter("features", Features, REQUIRED)
"""An experiment's `features`."""


def _sweeps(parameter: Parameter, written: Any) -> bool:
    """A list sweeps if it is nested deeper than the parameter's own values, as `tiles` is not."""
    if parameter.kind or not isinstance(written, list | dict):
        return isinstance(written, list) and bool(parameter.kind)
    return _depth(written) > _list_depth(parameter.annotation)


def _depth(written: Any) -> int:
    """A range stands for a list."""
    if isinstance(written, list):
        return 1 + max((_depth(item) for item in written if isinstance(item, list)), default=0)
    return int(ranges.is_range(written))


def _list_depth(annotation: Any) -> float:
    origin = typing.get_origin(annotation) or annotation
    if origin is Any or origin is object:
        return float("inf")
    is_list = isinstance(origin, type) and issubclass(origin, Iterable) and origin is not str
    inside = typing.get_args(annotation) or [Any] * is_list
    return is_list + max(map(_list_depth, inside), default=0)
