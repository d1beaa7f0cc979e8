"""The values to sweep: a list, a range such as `{linspace: [0, 1, 5]}`, or a random search's interval."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from annotated_types import Ge, Le, Len

from pipeline.component import REQUIRED, Count, Parameter, Positive
from pipeline.config import checking
from pipeline.config.checking import ConfigError
from pipeline.config.yaml_file import Path, plain_key
from pipeline.core import limits
from pipeline.core.streams import stream
from pipeline.learners.stepwise import InitialWeights

_FORMS: dict[str, Any] = {
    "powers_of_two": Annotated[list[Annotated[int, Ge(-1000), Le(1000)]], Len(2, 3)],
    "linspace": tuple[float, float, Count],
    "uniform": tuple[float, float],
    "log_uniform": tuple[Positive, Positive],
}
RANGES = {name: Parameter(name, hint, REQUIRED) for name, hint in _FORMS.items()}
NAMES = "combinations of names in a learner"
RANDOM = ("uniform", "log_uniform")
_USAGE = {"powers_of_two": "[low, high] or [low, high, stride]", "linspace": "[low, high, count]"}


class Interval(NamedTuple):
    """Where a random search draws a parameter. Whole numbers include both ends."""

    low: float
    high: float
    logarithmic: bool

    def at(self, share: float) -> float:
        """The quantile."""
        whole = isinstance(self.low, int)
        low, high = self.low, self.high + whole
        if self.logarithmic:
            value = math.exp((1 - share) * math.log(low) + share * math.log(high))
        else:
            value = (1 - share) * low + share * high
        return min(max(math.floor(value) if whole else value, self.low), self.high)


Values = list[Any] | Interval


def sample(intervals: dict[str, Interval], count: int, seed: int) -> dict[str, list[float]]:
    """The first points of a scrambled Sobol sequence, with the names in alphabetical order."""
    from scipy.stats import qmc

    sobol = qmc.Sobol(len(intervals), rng=stream(seed, 0, "samples"))
    shares = sobol.random_base2((count - 1).bit_length())[:count]
    return {
        name: list(map(intervals[name].at, column.tolist()))
        for name, column in zip(sorted(intervals), shares.T, strict=True)
    }


def listed(written: Any, path: Path) -> list[tuple[Any, Path]]:
    """The items of a list, or a lone value, each with its place."""
    if written == []:
        raise ConfigError(path, "the list is empty; give at least one value")
    if isinstance(written, list):
        return [(item, (*path, index)) for index, item in enumerate(written)]
    return [(written, path)]


def is_range(written: Any) -> bool:
    return isinstance(written, dict) and any(plain_key(key) in RANGES for key in written)


def check_values(parameter: Parameter, written: Any, path: Path, limit: str = "") -> Values:
    """The values in the order written, repeats included.

    A range with more values than the named `limit` allows is refused before it is written out. By
    default that is the limit on names, unless the parameter is real and so can vary within a variant.
    """
    limit = limit or ("settings in an experiment" if parameter.is_real else NAMES)
    values: list[Any] = []
    ranged: set[float] = set()
    if parameter.annotation == InitialWeights and isinstance(written, list):
        written = written if any(isinstance(one, list | dict) for one in written) else [written]
    for entry, place in listed(written, path):
        items = [entry]
        if isinstance(entry, dict) and not parameter.kind:
            form, numbers = check_range(entry, place)
            if form in RANDOM and entry is not written:
                raise ConfigError(place, f"{form} cannot be part of a list; write it alone")
            if form in RANDOM:
                return _interval(parameter, form, numbers, place)
            with checking.at(*place):
                if form == "linspace" and numbers[0] != numbers[1]:
                    limits.check(limit, numbers[2])
                ranged.update(items := expand(form, numbers))
                limits.check(limit, len(ranged))
        with checking.at(*path):
            limits.check("settings in an experiment", len(values) + len(items))
        values += [checking.value(parameter, item, place) for item in items]
    return values


def expand(form: str, numbers: Sequence[Any]) -> list[float]:
    if form == "powers_of_two":
        low, high, stride = [*numbers, 1][:3]
        way = 1 if low <= high else -1
        return [2.0**exponent for exponent in range(low, high + way, way * abs(stride))]
    # In exact decimals, so that a tenth of the way is 0.1, the same setting as in any other list.
    limits.check("settings in an experiment", numbers[2])
    low, high, gaps = Fraction(str(numbers[0])), Fraction(str(numbers[1])), max(numbers[2] - 1, 1)
    start, step = (low * gaps).as_integer_ratio(), (high - low).as_integer_ratio()
    first, each, scale = start[0] * step[1], step[0] * start[1], start[1] * step[1] * gaps
    return [(first + each * n) / scale for n in range(numbers[2])]


def check_range(written: dict[str, Any], path: Path) -> tuple[str, Sequence[Any]]:
    """Its form and its numbers."""
    section = checking.mapping(written, path)
    if section.keys() & {"times", "of"}:
        raise ConfigError(
            path,
            "a tie cannot stand here. Give it as the whole value of a learner's parameter, and "
            "several multiples as {times: [1, 4], of: ...}",
        )
    checking.refuse_unknown(section, RANGES, path)
    if len(section) != 1:
        raise ConfigError(path, f"expected one of {', '.join(RANGES)}; several go in a list")
    ((form, given),) = section.items()
    place, usage = (*path, form), _USAGE.get(form, "[low, high]")
    if not isinstance(given, list) or len(given) not in {
        s.count(",") + 1 for s in usage.split("or")
    }:
        raise ConfigError(place, f"found {checking.shown(given)}; it should be {usage}")
    numbers = checking.value(RANGES[form], given, place)
    low, high, *rest = numbers
    if form == "powers_of_two" and rest and (rest[0] == 0 or (rest[0] < 0 and low < high)):
        raise ConfigError(place, f"found the stride {rest[0]}; it should be 1 or more")
    if form == "linspace" and rest == [1] and low != high:
        raise ConfigError(place, "found the count 1; it should be 2 or more, to include both ends")
    if form in RANDOM and low >= high:
        raise ConfigError(place, f"found {given}; it should be {usage}, with low below high")
    return form, numbers


def _interval(parameter: Parameter, form: str, ends: Sequence[float], path: Path) -> Interval:
    low, high = (checking.value(parameter, end, (*path, form)) for end in ends)
    if type(low) not in (int, float):
        raise ConfigError(path, f"{form} draws numbers, and this parameter takes none")
    return Interval(low, high, form == "log_uniform")
