"""Returns with their axes named, for xarray and pandas."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import UserError
from pipeline.results.analysis import Analysis, shared_quantity, swept
from pipeline.store.learner_reader import LearnerStore

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_BYTES = 2**31
CHUNK_BYTES = 2**26


def returns_array(analysis: Analysis, settings: Any) -> "xr.DataArray":
    """(setting, run, step, episode), for `settings` or, if that is None, for all."""
    import pandas as pd
    import xarray as xr

    store, label = analysis.learner.store, analysis.learner.label
    learner, numbers = analysis.learner, _numbers(analysis.learner, settings)
    returns = learner.returns(analysis.objective)
    diverged_at = learner.diverged_at[numbers][..., None]
    lost = (diverged_at >= 0) & (diverged_at <= store.steps)
    if settings is not None or not isinstance(returns, np.ndarray) or lost.any():
        _check_size(label, 8 * len(numbers) * math.prod(returns.shape[1:]))
        returns = np.array(returns[numbers])
        returns[lost] = _worst(store, analysis.objective)
    runs = np.arange(store.runs)
    array = xr.DataArray(
        returns,
        {
            "number": ("setting", numbers),
            "run": runs,
            "step": store.steps,
            "reporting": ("run", runs >= analysis.reporting.start),
            "ran": (("setting", "run"), learner.ran[numbers]),
            "diverged_at": (("setting", "run"), learner.diverged_at[numbers]),
        },
        ("setting", "run", "step", "episode"),
        analysis.objective,
    )
    for name in analysis.design.ties.keys() & (learner.settings.dtype.names or ()):
        array.coords[name] = "setting", learner.settings[name][numbers]
    if not (names := swept(analysis)):
        return array
    # NaN stays a level of its own. As pandas's missing value, `unstack` would file it under the last.
    columns = (np.unique(analysis.settings[name][numbers], return_inverse=True) for name in names)
    index = pd.MultiIndex(*zip(*columns, strict=True), names=names, verify_integrity=False)
    return array.assign_coords(xr.Coordinates.from_pandas_multiindex(index, "setting"))


def chosen_array(analyses: list[list[Analysis]]) -> "xr.DataArray":
    """(learner, objective, run, step), from each objective's list of all learners' analyses."""
    import xarray as xr

    store, labels = analyses[0][0].learner.store, [one.learner.label for one in analyses[0]]
    curves = np.full((len(labels), len(analyses), store.runs, len(store.steps)), np.nan)
    for column, learners in enumerate(analyses):
        for row, analysis in enumerate(learners):
            curves[row, column, analysis.reporting] = analysis.reported
    axes = dict(learner=labels, objective=store.objectives, run=range(store.runs))
    name = shared_quantity(learners[0] for learners in analyses)
    return xr.DataArray(curves, [*axes.items(), ("step", store.steps)], name=name)


def returns_frame(analysis: Analysis, settings: Any) -> "pd.DataFrame":
    """A row for each checkpoint of each cell that ran, and a column for every objective."""
    import pandas as pd

    store, label = analysis.learner.store, analysis.learner.label
    learner, numbers = analysis.learner, _numbers(analysis.learner, settings)
    at, runs = np.nonzero(learner.ran[numbers])
    cells, written = numbers[at], analysis.design.parameters
    columns = [name for name in written if name in (learner.settings.dtype.names or ())]
    _check_size(
        label, 8 * len(cells) * len(store.steps) * (len(columns) + len(store.objectives) + 6)
    )
    table = pd.DataFrame({"learner": label, "setting": cells})
    for name in columns:
        table[name] = learner.settings[name][cells].tolist()
    table = table.assign(
        run=runs,
        reporting=runs >= analysis.reporting.start,
        diverged_at=learner.diverged_at[cells, runs],
    )
    table = table.loc[table.index.repeat(len(store.steps))].reset_index(drop=True)
    table["step"] = np.tile(store.steps, len(cells))
    lost = table["diverged_at"].between(0, table["step"]).to_numpy()
    for objective in store.objectives:
        returns = learner.returns(objective)
        batch = max(CHUNK_BYTES // (8 * math.prod(returns.shape[2:])), 1)
        means = np.empty((len(cells), len(store.steps)))
        for part in (slice(first, first + batch) for first in range(0, len(cells), batch)):
            means[part] = returns[cells[part], runs[part]].mean(axis=-1)
        table[objective] = np.where(lost, _worst(store, objective), means.ravel())
    return table


def _worst(store: Any, objective: str) -> float:
    """Stands for a diverged return. Means in pandas and xarray would skip NaN, and so flatter it."""
    return np.inf if store.objective(objective)["lower_is_better"] else -np.inf


def _numbers(learner: LearnerStore, settings: Any) -> np.ndarray:
    numbers = np.arange(len(learner.settings))
    return numbers if settings is None else np.atleast_1d(numbers[settings])


def _check_size(label: str, size: int) -> None:
    if size > MOST_BYTES:
        raise UserError(
            f"that would take {size / 1e9:,.1f} GB for {label}, and the limit is "
            f"{MOST_BYTES / 1e9:.1f} GB; pass `settings=`, such as study[label].where(...)"
        )
