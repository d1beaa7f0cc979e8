"""The axes of a learner's sweep, and how they combine. Stored results are read with it too."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.stats import selection

Sweep = dict[str, list[Any]]
TIMES = ".times"
"""Ends the name of a tied parameter's axis, which holds its multiples."""
BEST_SAMPLES = 8
"""How many of a random search's samples a race reports in full."""


@dataclasses.dataclass
class Design:
    """`sweep` has the values of each axis, and the settings are their product, but for these:

    together: groups of axes whose lists are zipped. Only such lists repeat a value.
    sampled: the group that a random search drew.
    ties: for each tied parameter, the one that it is a multiple of, in the order to compute them.
    inner: for each axis inside features, the learner's key and the features' parameter. In
        `sweep[key]`, that parameter holds the list of values that those features take.
    """

    sweep: Sweep
    together: list[list[str]] = dataclasses.field(default_factory=list)
    sampled: list[str] = dataclasses.field(default_factory=list)
    ties: dict[str, str] = dataclasses.field(default_factory=dict)
    inner: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, config: dict[str, Any], label: str) -> "Design":
        """From a checked experiment's section."""
        return cls(config["learners"][label], **config.get("designs", {}).get(label, {}))

    @property
    def links(self) -> dict[str, Any]:
        """What a checked section keeps under `designs`. It is empty for a plain product."""
        found = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[1:]}
        return {name: value for name, value in found.items() if value}

    @functools.cached_property
    def swept(self) -> list[str]:
        """The axes with several values."""
        sweep = dict(self.sweep)
        for key, name in self.inner.values():
            sweep[key] = [entry and entry | {name: None} for entry in sweep[key]]
        return [name for name, own in sweep.items() if own.count(own[0]) < len(own)]

    @property
    def parameters(self) -> list[str]:
        """The axes, and each tied parameter before its multiple."""
        tied = {name + TIMES: [name] for name in self.ties}
        return [name for axis in self.sweep for name in (*tied.get(axis, ()), axis)]

    def group(self, axis: str) -> list[str]:
        """The axes that change when this one does, itself included."""
        return next((own for own in (*self.together, self.sampled) if axis in own), [axis])

    def held(self, varied: str) -> list[str]:
        """The axes that can keep their values while one is varied."""
        return [name for name in self.swept if name not in self.group(varied)]

    def axis(self, name: str) -> str:
        """The axis for a name in the config: a tied parameter's multiple, or `features.tilings`."""
        aliases = {".".join(place): axis for axis, place in self.inner.items()}
        return (aliases | {tied: tied + TIMES for tied in self.ties}).get(name, name)

    def title(self, axis: str) -> str:
        """An axis in words, for a figure or a sentence."""
        tied = axis.removesuffix(TIMES)
        return f"{tied} / {self.ties[tied]}" if axis != tied else axis

    def table(self, settings: np.ndarray) -> np.ndarray:
        """The settings with one number or text for each axis, which no other axis changes.

        A list inside features becomes JSON, and the features' own JSON drops what is swept.
        """
        if not self.inner:
            return settings
        columns = {name: settings[name] for name in settings.dtype.names or ()}
        for axis, (key, parameter) in self.inner.items():
            if axis in columns and columns[axis].ndim > 1:
                columns[axis] = np.array([_listed(row) for row in columns[axis].tolist()])
            if key in columns:
                texts, places = np.unique(columns[key], return_inverse=True)
                columns[key] = np.array([_without(text, parameter) for text in texts])[places]
        fields = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(list(columns.values()), fields)).view(np.dtype(fields))

    def slice(self, table: np.ndarray, ranked: np.ndarray, varied: str) -> np.ndarray:
        """A setting for each value of one axis, with the others as in the best that has it."""
        return selection.sensitivity_slice(table, ranked, varied, self.held(varied))

    def finalists(self, table: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """What a race reports in full: the slices through its winner, and its best few samples."""
        found = [ranked[:1]]
        for name in (name for name in self.swept if name in (table.dtype.names or ())):
            members = self.slice(table, ranked, name)
            most = BEST_SAMPLES if name in self.sampled else None
            found.append(ranked[np.isin(ranked, members)][:most])
        return np.unique(np.concatenate(found))

    @property
    def most_finalists(self) -> int:
        """Besides the winner."""
        sizes = (len(self.sweep[name]) - 1 for name in self.swept if name not in self.sampled)
        return sum(sizes) + (BEST_SAMPLES - 1) * bool(self.sampled)

    def section(self, shorthand: dict[str, Any]) -> dict[str, Any]:
        """As a config would have it. `shorthand` has the axes that were written as ranges."""
        section: dict[str, Any] = self.sweep | shorthand
        for axis, (key, parameter) in self.inner.items():
            del section[axis]
            if axis in shorthand:
                ranged = {parameter: shorthand[axis]}
                section[key] = [s | ranged if s and parameter in s else s for s in section[key]]
        for name, other in self.ties.items():
            section[name + TIMES] = {"times": section[name + TIMES], "of": other}
        section = {key.removesuffix(TIMES): values for key, values in section.items()}
        if self.together:
            section["together"] = [[n.removesuffix(TIMES) for n in own] for own in self.together]
        return section | ({"samples": len(self.sweep[self.sampled[0]])} if self.sampled else {})


def common_settings(label: str, grids: Mapping[str, tuple[Design, np.ndarray]]) -> np.ndarray:
    """(experiments, settings): the rows of a learner's settings that all experiments have.

    `grids` has its design and `Design.table` in each. Settings match by the axes that any of them
    sweeps, and come in an order that no reordering of a config changes.
    """
    axes = sorted({axis for design, _ in grids.values() for axis in design.swept})
    rows = []
    for design, table in grids.values():
        columns = [
            table[axis].tolist()
            if axis in (table.dtype.names or ())
            else design.sweep.get(axis, [None])[:1] * len(table)
            for axis in axes
        ]
        keys = zip(*([_comparable(value) for value in own] for own in columns), strict=True)
        rows.append({key: row for row, key in enumerate(keys)} or {(): 0})
    if not (shared := sorted(set(rows[0]).intersection(*rows))):
        apart = [
            axis
            for n, axis in enumerate(axes)
            if not set.intersection(*({key[n] for key in own} for own in rows))
        ]
        raise UserError(
            f"{label} has no setting that is in all of {', '.join(grids)}; give it the same values "
            f"of {', '.join(apart or axes)} in each"
        )
    return np.array([[own[key] for key in shared] for own in rows])


def _comparable(value: Any) -> str:
    """The same for 1 and 1.0, and for both ways to say that a parameter does not apply."""
    if value is None or value != value:
        return ""
    return f"{value:.12g}" if isinstance(value, int | float) else str(value)


def distinct(values: Iterable[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())


def _listed(row: list[Any]) -> str:
    """Empty where it does not apply. A column with such gaps holds whole numbers as floats."""
    return "" if np.isnan(row).any() else json.dumps(row).replace(".0,", ",").replace(".0]", "]")


def _without(text: str, parameter: str) -> str:
    if not text.startswith("{"):
        return text
    return json.dumps({key: item for key, item in json.loads(text).items() if key != parameter})
