"""A learner whose curves another program has written."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from pipeline.component import ANY_ACTIONS, Parameter
from pipeline.environments.base import Environment
from pipeline.experience.base import Source
from pipeline.imported import gathering
from pipeline.learners.base import RESERVED, Learned, Learner, Profile, Recipe, Training
from pipeline.policies.distributions import distribution_for
from pipeline.policies.family import Family, Unweighted


class ImportedCurves(Learner):
    """Learning curves from files that another program wrote. It learns nothing, and reads them.

    In `files`, `{run}` tells runs apart, any other wildcard is a parameter, and `*` gathers several
    files of one run. `step` and `value` name columns, and `objective` says what the values are.
    """

    name = "curves"
    action_kinds: ClassVar[tuple[str, ...]] = ANY_ACTIONS
    stores_weights = False

    files: str
    step: str | None = None
    value: str | None = None
    objective: str = "episodic"
    lower_is_better: bool = False
    environment: str | None = None
    parameters_: list[str] | None = None
    run_names: str | None = None

    @classmethod
    def swept_parameters(cls, sweep: Mapping[str, list[Any]]) -> dict[str, Parameter]:
        """The parameters found in the files. The keys above only say how to read them."""
        real = {key: all(type(value) is float for value in own) for key, own in sweep.items()}
        return {
            key: Parameter(key, float if real[key] else Any, None) for key in real if key != "name"
        }

    @classmethod
    def family(cls, recipe: Recipe, environment: Environment) -> Family:
        return Unweighted(distribution_for(environment))

    @classmethod
    def profile(
        cls, recipe: Recipe, settings: int, source: Source, checkpoints: np.ndarray
    ) -> Profile:
        return Profile(1e-4, 2**27)

    @classmethod
    def train(cls, training: Training) -> Iterator[Learned]:
        recipe = training.recipe
        assert (source := recipe.imported)
        sizes = gathering.Sizes(*source["sizes"])
        block = gathering.from_files(source["readings"], sizes, source["key"]).learners[
            source["label"]
        ]
        columns = setting_columns(block.settings)
        names = sorted(columns)
        numbers = {
            row: number for number, row in enumerate(zip(*map(columns.get, names), strict=True))
        }
        wanted = (
            recipe.fixed | dict(zip(recipe.names, row, strict=True))
            for row in training.values.tolist()
        )
        rows = [numbers[tuple(map(one.get, names))] for one in wanted]
        no_weights = np.empty((len(rows), len(training.checkpoints), 0))
        for run in training.runs:
            curves = {source["objective"]: block.values[rows, run]}
            yield Learned(run, no_weights, block.diverged_at[rows, run], {}, curves)


def setting_columns(settings: np.ndarray) -> dict[str, Any]:
    """Each parameter's value in each setting, with None where it has none, after the `name`.

    A parameter gets an underscore if results have a field of its name.
    """
    columns: dict[str, Any] = {"name": [ImportedCurves.name] * len(settings)}
    for name in settings.dtype.names or ():
        values = [
            None if value != value or value == "" else value for value in settings[name].tolist()
        ]
        columns[name + "_" * (name in (*RESERVED, "name"))] = values
    return columns
