"""The results of an experiment that has `vary`: a study for each condition, and tables over all."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from pipeline.errors import UserError, choices
from pipeline.results import summary
from pipeline.results.study import Study
from pipeline.results.suite import Suite
from pipeline.store import conditions
from pipeline.store import manifest as manifests
from pipeline.store.layout import Layout
from pipeline.store.reader import UnknownName

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Result = TypeVar("Result")


class Varied(Mapping[str, Result], Generic[Result]):
    """A result for each condition, by its label. `conditions` has each label's values."""

    def __init__(
        self, name: str, conditions: dict[str, dict[str, Any]], result: Callable[[str], Result]
    ) -> None:
        self.name, self.conditions, self._result = name, conditions, result

    @property
    def levels(self) -> dict[str, list[Any]]:
        """Each varied key's values, in the order written."""
        rows = list(self.conditions.values())
        return {key: list({repr(row[key]): row[key] for row in rows}.values()) for key in rows[0]}

    def key(self, name: str) -> str:
        """The varied key that is `name`, or is the only one to end in it."""
        keys = list(self.levels)
        ending = [key for key in keys if key.endswith(f".{name.removesuffix('_')}")]
        if name not in keys and len(ending) != 1:
            raise UnknownName(f"{name!r} is not one of the varied keys. {choices(name, keys)}")
        return name if name in keys else ending[0]

    def where(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> list[str]:
        """The labels of the conditions with these values."""
        found = list(self)
        for name, wanted in {**(values or {}), **more}.items():
            key = self.key(name)
            if not any(_matches(level, wanted) for level in self.levels[key]):
                raise UnknownName(f"{self.name} has no {key} {wanted!r}; it has {self.levels[key]}")
            found = [label for label in found if _matches(self.conditions[label][key], wanted)]
        return found

    def under(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Result:
        """One condition's result: `under({"environment.length": 5})`, or `under(length=5)`."""
        first, *others = (self.conditions[label] for label in self.where(values, **more))
        if free := [key for key in first if any(other[key] != first[key] for other in others)]:
            raise UserError(f"{len(others) + 1} conditions match; also give {' and '.join(free)}")
        return self[self.where(values, **more)[0]]

    def __getitem__(self, label: str) -> Result:
        if label not in self.conditions:
            raise UnknownName(f"no condition {label!r}. {self._advice}. {choices(label, self)}")
        return self._result(label)

    def __iter__(self) -> Iterator[str]:
        return iter(self.conditions)

    def __len__(self) -> int:
        return len(self.conditions)

    def __getattr__(self, name: str) -> Any:
        advice = "" if name.startswith("_") or "conditions" not in vars(self) else self._advice
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}. {advice}")

    @property
    def _advice(self) -> str:
        first = next(iter(self.conditions.values()))
        return f"{self.name} has `vary`, so first take one condition, as with .under({first})"

    def __repr__(self) -> str:
        keys = " x ".join(self.levels)
        return f"<{type(self).__name__} {self.name!r}: {len(self)} conditions of {keys}>"


class VariedStudy(Varied[Study]):
    """What `pipeline.load` returns for such an experiment. Its tables have a column for each key."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        index = conditions.read(Layout(self.path))
        if index is None:
            raise UserError(f"{path} has no readable conditions.json")
        self._studies: dict[str, Study] = {}
        for label, entry in index["conditions"].items():
            found = manifests.read(Layout(self.path / label))
            if (
                found
                and conditions.config_digest(found["seed"], found["config"]) == entry["config"]
            ):
                self._studies[label] = Study(self.path / label)
        values = {label: entry["values"] for label, entry in index["conditions"].items()}
        super().__init__(index["name"], values, self._finished)

    def _finished(self, label: str) -> Study:
        if label not in self._studies:
            raise UserError(f"{self.name}/{label} is not computed yet; run snakemake")
        return self._studies[label]

    @property
    def objectives(self) -> list[str]:
        return list(dict.fromkeys(name for study in self.values() for name in study.objectives))

    def summary(self) -> "pd.DataFrame":
        """A row for each condition, learner and objective. Settings are chosen within a condition."""
        return self.stacked(Study.summary)

    def comparisons(self) -> "pd.DataFrame":
        """Compare the learners within each condition, whose tests are a family of their own."""
        return self.stacked(Study.comparisons)

    def to_dataframe(self) -> "pd.DataFrame":
        """Every condition's `to_dataframe`, one after another."""
        return self.stacked(Study.to_dataframe)

    def to_xarray(self) -> "xr.DataArray":
        """(each varied key, learner, objective, run, step): the reported curves, or else NaN."""
        import xarray as xr

        arrays = xr.align(*(study.to_xarray() for study in self.values()), join="outer")
        axes = [(key, as_column(values)) for key, values in self.levels.items()]
        curves = np.reshape(arrays, (*(len(values) for _, values in axes), *arrays[0].shape))
        axes += [(str(name), arrays[0][name].values) for name in arrays[0].dims]
        return xr.DataArray(curves, axes, name=arrays[0].name)

    def warnings(self) -> list[str]:
        return [f"{label}: {text}" for label, study in self.items() for text in study.warnings()]

    def stacked(self, table: Callable[[Study], "pd.DataFrame"]) -> "pd.DataFrame":
        """Each condition's table, one after another, with a column for each varied key."""
        import pandas as pd

        tables = [table(study) for study in self.values()]
        stacked = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
        for place, key in enumerate(self.levels):
            column = as_column([values[key] for values in self.conditions.values()])
            name = f"vary.{key}" if key in stacked else key
            stacked.insert(place, name, np.repeat(column, list(map(len, tables))))
        return stacked

    def _repr_html_(self) -> str:
        import html

        heading = f"<p>{html.escape(repr(self)[1:-1])}</p>"
        try:
            return heading + summary.as_html(self.summary())
        except UserError as error:
            return f"{heading}<p>{html.escape(str(error))}</p>"


def load(path: str | os.PathLike[str]) -> Any:
    """Open an experiment's folder, such as "results/mountain_car", lazily and read-only.

    The result is a `Study`, a `VariedStudy` if the experiment has `vary`, or a `Suite` for a suite.
    """
    if (index := conditions.read(Layout(Path(path).expanduser()))) is None:
        return Study(path)
    return Suite.open(path) if "suite" in index else VariedStudy(path)


def as_column(values: list[Any]) -> np.ndarray:
    """Numbers or truth values if all are, and otherwise text: lists and sections as JSON."""
    if {type(value) for value in values} in ({bool}, {int}, {float}, {int, float}):
        return np.array(values)
    return np.array([value if isinstance(value, str) else json.dumps(value) for value in values])


def _matches(value: Any, wanted: Any) -> bool:
    """As it was written, or as a table shows it."""
    return bool(np.array_equal(value, wanted) or str(wanted) == json.dumps(value))
