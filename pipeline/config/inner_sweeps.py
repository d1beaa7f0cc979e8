"""Lists and ranges inside `features`, a schedule or an optimizer, which become axes of the sweep."""

import typing
from collections.abc import Iterable
from typing import Any

from pipeline.component import REQUIRED, Parameter, Spec
from pipeline.config import checking, ranges
from pipeline.config.checking import ConfigError
from pipeline.config.design import distinct
from pipeline.config.ranges import Interval, Values
from pipeline.config.yaml_file import Path
from pipeline.features.base import Features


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
