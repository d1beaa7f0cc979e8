"""Checks a learner's section, in which any value may be a list to sweep."""

from typing import Any

from pipeline.component import REQUIRED, Component, Parameter, Spec
from pipeline.config import checking
from pipeline.config.checking import ConfigError
from pipeline.config.settings import Sweep, combinations, is_part, part_parameters
from pipeline.config.yaml_file import Path
from pipeline.core import limits
from pipeline.errors import choices
from pipeline.learners.base import Learner
from pipeline.learners.stepwise import InitialWeights

RANGES = {"powers_of_two": Parameter("powers_of_two", tuple[int, int], REQUIRED)}
"""The short forms for a list of real values."""


def check_sweep(written: Any, path: Path, features: Spec | None) -> Sweep:
    """Every parameter with its distinct values, in the order written, then the defaults."""
    section = checking.mapping(written, path)
    if "name" not in section:
        raise ConfigError(path, f"the key 'name' is missing. {choices('', Learner.registered())}")
    names = {"name": _names(Learner, section["name"], (*path, "name"))}
    for learner in map(Learner.named, names["name"]):
        if features and "features" in learner.parameters():
            section.setdefault("features", features)
        for key, parameter in learner.parameters().items():
            if parameter.kind and is_part(parameter) and key in section:
                names[key] = _names(parameter.kind, section[key], (*path, key))

    uses: dict[str, list[Parameter]] = {}
    missing = []
    with checking.at(*path):
        for _, parameters in combinations(names):
            for key, (owner, parameter) in parameters.items():
                if parameter not in uses.setdefault(key, []):
                    uses[key].append(parameter)
                if key not in section and parameter.default is REQUIRED:
                    missing.append(f"the key {key!r} is missing; {owner.name} needs it")
    _refuse_unused(section, uses | names, names["name"], path)
    if missing:
        raise ConfigError(path, missing[0])

    sweep = {}
    for key in section | uses:
        if key in names:
            sweep[key] = names[key]
        elif key in section:
            for parameter in uses[key]:
                sweep[key] = _values(parameter, section[key], (*path, key))
        elif len(uses[key]) == 1 and uses[key][0].default is not None:
            sweep[key] = [uses[key][0].default]
    return sweep


def shorthand(section: Spec, sweep: Sweep) -> Spec:
    """The parameters that were written as ranges, so that a warning can suggest a wider range."""
    return {
        key: written
        for key, written in section.items()
        if isinstance(written, dict) and isinstance(sweep[key][0], int | float)
    }


def _refuse_unused(section: Spec, known: dict[str, Any], learners: list[str], path: Path) -> None:
    for key in section.keys() - known.keys():
        users = [
            f"{role} {name}"
            for learner in map(Learner.named, learners)
            for (role, name), parameters in part_parameters(learner).items()
            if key in parameters
        ]
        if users:
            raise ConfigError(
                (*path, key),
                f"{key} applies to no setting of this learner; it is for {' or '.join(users)} "
                "only. Remove it, or choose such a part",
            )
    checking.refuse_unknown(section, known, path)


def _listed(written: Any, path: Path) -> list[tuple[Any, Path]]:
    if written == []:
        raise ConfigError(path, "the list is empty; give at least one value")
    if isinstance(written, list):
        return [(item, (*path, index)) for index, item in enumerate(written)]
    return [(written, path)]


def _names(kind: type[Component], written: Any, path: Path) -> list[str]:
    found = (checking.named(kind, item, place).name for item, place in _listed(written, path))
    return list(dict.fromkeys(found))


def _values(parameter: Parameter, written: Any, path: Path) -> list[Any]:
    values = {}
    if parameter.annotation == InitialWeights and isinstance(written, list):
        written = written if any(isinstance(one, list | dict) for one in written) else [written]
    for entry, place in _listed(written, path):
        items = [entry]
        if isinstance(entry, dict) and not parameter.kind:
            low, high = checking.fields(RANGES, entry, place)["powers_of_two"]
            if max(abs(low), abs(high)) > 1000:
                raise ConfigError(place, f"found {[low, high]}; exponents lie in -1000..1000")
            way = 1 if low <= high else -1
            items = [2.0**exponent for exponent in range(low, high + way, way)]
        for item in items:
            value = checking.value(parameter, item, place)
            values[repr(value)] = value
        with checking.at(*path):
            limits.check("settings in an experiment", len(values))
    return list(values.values())
