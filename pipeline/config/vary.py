"""`vary`: an experiment's section, written out again for each of its conditions."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipeline.component import REQUIRED, Component, Parameter, Spec, parameters_of
from pipeline.config import checking, ranges
from pipeline.config.checking import ConfigError, UnknownKey
from pipeline.config.sections import ExperimentSection
from pipeline.config.yaml_file import Path, plain_key
from pipeline.core import limits
from pipeline.core.digests import digest
from pipeline.errors import choices
from pipeline.experience.behaviours.base import Behaviour
from pipeline.experiments.design import distinct

NUMBER = Parameter("value", float, REQUIRED)
LONGEST_LABEL = 120


class Condition(NamedTuple):
    values: Spec
    """By the varied keys, in the order written."""
    section: Spec
    """The condition, written as an ordinary experiment."""
    places: dict[Path, Path]
    """From each varied place in that section to where its value was written."""

    @property
    def label(self) -> str:
        """Its folder's name, such as `environment.length=5`. No other condition has a part in it."""
        given = sorted(self.values.items())
        words = ",".join(f"{key}={_words(value)}" for key, value in given)
        safe = re.sub(r"(?a)[^\w.,=+-]+|\.{2,}", "_", words)
        exact = all(_is_plain(value) for _, value in given) and safe == words == words.lower()
        if exact and len(safe) <= LONGEST_LABEL:
            return safe
        return f"{safe[: LONGEST_LABEL - 10]}{'-' if '=' in safe[:100] else '='}{digest(given)[:8]}"

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Point a mistake in a varied value at `vary`, and say of any other under which condition."""
        try:
            yield
        except ConfigError as error:
            keys = tuple(map(plain_key, error.path))
            for place, written in sorted(self.places.items(), key=lambda item: -len(item[0])):
                if keys[: len(place)] == place or (
                    isinstance(error, UnknownKey) and place[: len(keys)] == keys
                ):
                    raise ConfigError(written, str(error)) from None
            if isinstance(error, UnknownKey):
                raise
            under = " and ".join(f"{k} is {checking.shown(v)}" for k, v in self.values.items())
            raise ConfigError(error.path, f"{error} (where {under})") from None


def conditions(written: Any, path: Path) -> list[Condition]:
    """The product of the lists under `vary`, the last fastest. Empty if nothing is varied."""
    section, place = checking.mapping(written, path), (*path, "vary")
    varied = section.pop("vary", None)
    checking.mapping(varied, place)
    lists: dict[tuple[str, ...], list[tuple[Any, Path]]] = {}
    for key, given in (varied or {}).items():
        steps = _steps(str(key), section, (*place, key))
        if steps in lists:
            raise ConfigError((*place, key), f"duplicate key {key!r}; keep one of the two")
        lists[steps] = _values(given, (*place, key))
    with checking.at(*place):
        limits.check("conditions in an experiment", math.prod(map(len, lists.values())))
    found = []
    for chosen in itertools.product(*lists.values()) if lists else ():
        own, changed = dict(zip(lists, chosen, strict=True)), section
        for steps in sorted(own, key=len):  # `environment` goes in before `environment.length`
            changed = _with(changed, steps, *own[steps])
        values = {".".join(steps): value for steps, (value, _) in own.items()}
        places = {tuple(map(plain_key, (*path, *steps))): at for steps, (_, at) in own.items()}
        found.append(Condition(values, changed, places))  # type: ignore[arg-type]
    return found


def share_grids(listed: list[Condition]) -> bool:
    """Whether no varied value is a list, a section or a name that could bring other settings."""
    return all(
        isinstance(value, int | float) or not key.startswith(("learners", "features"))
        for condition in listed
        for key, value in condition.values.items()
    )


def _steps(key: str, section: Spec, path: Path) -> tuple[str, ...]:
    """The keys that lead from the experiment to a varied value."""
    first, _, rest = key.partition(".")
    known = parameters_of(ExperimentSection).keys() - {"vary"}
    if (first := plain_key(first)) not in known:
        raise ConfigError(
            path,
            f"unknown key {key!r}. Give the way from the experiment, as in environment.time_limit "
            f"or learners.LABEL.lambda. {choices(first, known)}",
        )
    steps = [first]
    if first == "learners":
        labels = section.get("learners")
        labels = list(labels) if isinstance(labels, dict) else []
        label = max((one for one in labels if rest.startswith(f"{one}.")), key=len, default=None)
        if label is None:
            hint = choices(rest.partition(".")[0], labels)
            raise ConfigError(path, f"expected learners.LABEL.PARAMETER. {hint}")
        steps, rest = [first, label], rest.removeprefix(f"{label}.")
    for step in rest.split(".") if "." in key else ():
        steps.append(step if "kwargs" in steps else plain_key(step))
    with checking.at(*path):
        limits.check("levels of nesting in a config", len(steps))
    return tuple(steps)


def _values(written: Any, path: Path) -> list[tuple[Any, Path]]:
    """The distinct values, each with its place. 1.0 is 1."""
    if not isinstance(written, list) and not ranges.is_range(written):
        raise ConfigError(
            path,
            f"found {checking.shown(written)}; it should be a list of values. Join nested keys "
            "with dots, as in environment.time_limit: [100, 200]",
        )
    found: dict[str, tuple[Any, Path]] = {}
    for entry, place in ranges.listed(written, path):
        is_range, limit = ranges.is_range(entry), "conditions in an experiment"
        values = ranges.check_values(NUMBER, entry, place, limit) if is_range else [entry]
        if isinstance(values, ranges.Interval):
            raise ConfigError(place, "conditions are not sampled; give a list or a linspace")
        for value in distinct(values):
            found.setdefault(
                repr(_whole(value)), (value if entry is value else _whole(value), place)
            )
    return list(found.values())


def _with(section: Any, steps: tuple[str, ...], value: Any, path: Path, above: str = "") -> Spec:
    """A copy with one value replaced. Short forms on the way are written out."""
    kinds = {key: one.kind for key, one in parameters_of(ExperimentSection).items() if one.kind}
    kind = (kinds | {"policy": Behaviour}).get(above, Component)
    if section is None and (above == "environment" or above.endswith("features")):
        raise ConfigError(path, f"this changes a part of `{above}`, so write `{above}` there too")
    with checking.at(*path):
        section = kind.expand("uniform" if above == "experience" and not section else section) or {}
    if not isinstance(section, dict):
        raise ConfigError(path, f"{above} is {checking.shown(section)}, so it has no keys to vary")
    exact = above in ("kwargs", "learners")
    key = next((key for key in section if not exact and plain_key(key) == steps[0]), steps[0])
    inner = _with(section.get(key), steps[1:], value, path, steps[0]) if steps[1:] else value
    return section | {key: inner}


def _whole(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_whole, value))
    return (
        int(value) if isinstance(value, float) and value % 1 == 0 and abs(value) < 1e15 else value
    )


def _words(value: Any) -> str:
    if isinstance(value, dict | list):
        return "_".join(map(_words, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else json.dumps(_whole(value))


def _is_plain(value: Any) -> bool:
    """Whether `_words` loses nothing of it."""
    if isinstance(value, list):
        return len(value) > 1 and all(isinstance(item, int | float) for item in value)
    if isinstance(value, str):
        return bool(re.fullmatch(r"(?!(true|false|null)$)[a-z]\w*", value))
    return not isinstance(value, dict)
