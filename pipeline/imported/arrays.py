"""A long table of curves as arrays (settings, runs, checkpoints), on steps that all runs share."""

import re
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import listed, plain, refuse_near_twins
from pipeline.imported.patterns import natural

KEYS = ("learner", "environment", "run")
SEEDS = ("seed", "random_seed", "run_id", "run_name", "repetition", "replicate")
"""Names of columns that tell runs apart, and not settings."""
NO_PARAMETERS = ("algorithm", "algo", "env", "env_id", "env_name", "game", "task", "tag", "metric")
"""Names of columns whose values are hardly meant to be tuned."""
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf)")
CHECKPOINTS = 100
"""The most that are chosen for runs that do not share their steps."""
NEARLY_ALL = 0.95
"""Runs that log at the ends of episodes stop a little before their last step."""
MOST_VALUES = 2**27
MOST_NAMED = 10


class Curves(NamedTuple):
    """One learner's curves."""

    settings: np.ndarray
    """(settings,), structured, with a field for each parameter: integers, floats or text."""
    runs: np.ndarray
    """(settings, runs): each run's name, or "" where a setting lacks the run."""
    values: np.ndarray
    """(settings, runs, checkpoints). NaN if the run is missing, has failed or has not begun."""
    failed_at: np.ndarray
    """(settings, runs): the first checkpoint that a NaN or an infinite value spoils, or -1."""
    stopped_early: np.ndarray
    """(settings, runs): whether the run's last value stands in for later checkpoints."""

    def from_checkpoint(self, first: int) -> "Curves":
        failed_at = np.where(self.failed_at < 0, -1, np.maximum(self.failed_at - first, 0))
        return self._replace(values=self.values[..., first:], failed_at=failed_at)


class Arranged(NamedTuple):
    """The curves in one environment."""

    steps: np.ndarray
    learners: dict[str, Curves]
    notes: list[str]
    warnings: list[str]


def arrange(
    table: pd.DataFrame, steps: ArrayLike | None = None, learner: str = "curves"
) -> dict[str | None, Arranged]:
    """For each environment in the table, or for None if it has no such column.

    The table has the columns `run`, `step` and `value`, and may have `learner` (which otherwise is
    the argument) and `environment`. Any other column is a parameter.

    The checkpoints are `steps`, if given. Otherwise they are the runs' own steps if these are shared,
    or else evenly spaced. A checkpoint has the mean of the values since the previous one, or else
    the last earlier value.
    """
    table = _checked(table)
    given = None if steps is None else np.asarray(steps, np.int64)
    found = {}
    for environment, rows in _groups(table, "environment", None).items():
        learners = _groups(rows, "learner", learner)
        found[environment] = _arranged(
            {str(k): _Runs(str(k), v) for k, v in learners.items()}, given
        )
    return found


def as_numbers(column: pd.Series) -> pd.Series:
    """The column as integers or floats if every value is written as a number, and else as text."""
    if column.dtype.kind in "biuf" and isinstance(column.dtype, np.dtype):
        return column
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # such as lists of layers' widths
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    texts = [_text(value) for value in distinct]
    if not all(map(NUMBER.fullmatch, texts)):
        refuse_near_twins(texts, f"the curves' {column.name} is")
        return pd.Series(np.array([*texts, None], object)[codes], column.index, object)
    numbers = np.array([*map(float, texts), np.nan])[codes]
    if (
        (numbers == np.floor(numbers)).all()
        and max(map(len, texts), default=0) < 19
        and abs(numbers).max() < 2**63
    ):
        exact = [int(text) if text.lstrip("+-").isdigit() else int(float(text)) for text in texts]
        numbers = np.array(exact)[codes]
    return pd.Series(numbers, column.index)


def setting_name(label: str, setting: np.void) -> str:
    """Such as "ppo (alpha=0.1, gamma=0.9)"."""
    values = [f"{name}={setting[name]}" for name in setting.dtype.names or ()]
    return f"{label} ({', '.join(values)})" if values else label


def first_few(items: list[str]) -> str:
    """The items in a row. Beyond `MOST_NAMED`, they are only counted."""
    more = len(items) - MOST_NAMED
    return "; ".join(items[:MOST_NAMED]) + f"; and {more:,} more" * (more > 0)


def _text(value: Any) -> str:
    """1.0 is the same label as 1."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return unicodedata.normalize("NFC", str(int(value) if whole else value).strip())


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    """The checked table, with `step` as integers and `value` as floats."""
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"the curves are a {type(table).__name__}; they must be a DataFrame")
    if any(name not in table for name in table.index.names if name):
        table = table.reset_index()
    table = table.rename(columns=str)
    if missing := [name for name in ("run", "step", "value") if name not in table]:
        raise UserError(
            f"the curves have no column {' or '.join(missing)}, only {listed(list(table))}. They "
            "need run, step and value, and may have learner, environment and parameters"
        )
    if not table.columns.is_unique:
        raise UserError(f"two columns are named {table.columns[table.columns.duplicated()][0]}")
    if not len(table):
        raise UserError("the table of curves has no rows")
    step, value = (
        pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        for name in ("step", "value")
    )
    whole = (step >= 0) & (step < 2**53) & (step == np.floor(step))
    whole &= table["step"].dtype.kind not in "mM"
    _require(table, "step", whole, "a whole number, 0 or more")
    _require(table, "value", ~np.isnan(value) | table["value"].isna().to_numpy(), "a number")
    return table.assign(step=step.astype(np.int64), value=value)


def _require(table: pd.DataFrame, name: str, sound: np.ndarray, right: str) -> None:
    if not sound.all():
        row = table[name].iloc[[int(sound.argmin())]]
        raise UserError(
            f"row {row.index[0]} of the curves: {name} is {row.tolist()[0]!r}; it must be {right}"
        )


def _labels(table: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the column's distinct texts, and those, in order of appearance."""
    codes, distinct = pd.factorize(table[name])
    merged, texts = pd.factorize(np.array([*map(_text, distinct), ""], object))
    codes = merged[codes]
    _require(table, name, codes != merged[-1], "given in every row")
    refuse_near_twins(texts[:-1], f"the curves' {name} is")
    return codes, texts[:-1]


def _groups(table: pd.DataFrame, name: str, default: Any) -> dict[Any, pd.DataFrame]:
    if name not in table:
        return {default: table}
    codes, labels = _labels(table, name)
    limits.check(
        "experiments" if name == "environment" else "learners in an experiment", len(labels)
    )
    table = table.drop(columns=name)
    return {
        label: table[codes == n] if labels[1:].size else table for n, label in enumerate(labels)
    }


class _Runs:
    """One learner's rows. `cell` numbers each row's place in an array (settings, runs)."""

    def __init__(self, label: str, rows: pd.DataFrame) -> None:
        self.label, self.value = label, rows["value"].to_numpy()
        self.at, self.steps = pd.factorize(rows["step"].to_numpy(), sort=True)
        """Each row's step is `steps[at]`."""
        setting = self._find_settings(rows)
        self.cell = self._place_runs(setting, *_labels(rows, "run"))
        self.counts = np.bincount(self.cell, minlength=self.names.size)
        self.present = self.counts > 0
        self.first, self.last = np.full(self.names.size, len(self.steps) - 1), 0 * self.counts
        np.minimum.at(self.first, self.cell, self.at)
        np.maximum.at(self.last, self.cell, self.at)
        self.first, self.last = self.steps[self.first], self.steps[self.last]
        if np.median(self.counts[self.present]) == 1 < len(self.steps) <= len(self.settings):
            name = max(self.settings.dtype.names or (), key=lambda name: rows[name].nunique())
            raise UserError(
                f"the column {name} changes from step to step, so it is no parameter of {label}; "
                "drop it from the table"
            )
        seeds = [name for name in self.settings.dtype.names or () if plain(name) in SEEDS]
        if seeds and self.names.shape[1] == 1 < rows[seeds[0]].nunique():
            raise UserError(
                f"the column {seeds[0]} would be a parameter of {label}, so its luckiest run would "
                "be chosen and reported alone; drop it from the table, or make it the column run"
            )

    def _find_settings(self, rows: pd.DataFrame) -> np.ndarray:
        """Sets `settings`, in the order of their values, and gives each row's."""
        setting, columns = np.zeros(len(rows), np.int64), {}
        for name in rows.columns.drop(["run", "step", "value"]):
            column = as_numbers(rows[name])
            codes, distinct = pd.factorize(column, sort=True)
            if len(distinct):  # other learners' parameters are empty here
                columns[name] = column
                setting = pd.factorize(setting * (len(distinct) + 1) + codes + 1, sort=True)[0]
        limits.check("settings in an experiment", count := int(setting.max()) + 1)
        example = np.zeros(count, np.int64)
        example[setting] = np.arange(len(rows))
        fields = {name: column.iloc[example] for name, column in columns.items()}
        arrays = {
            name: own.fillna("").to_numpy(str) if own.dtype == object else own.to_numpy()
            for name, own in fields.items()
        }
        self.settings = np.zeros(count, [(name, own.dtype) for name, own in arrays.items()])
        for name, own in arrays.items():
            self.settings[name] = own
        return setting

    def _place_runs(self, setting: np.ndarray, run: np.ndarray, names: np.ndarray) -> np.ndarray:
        """Sets `names`. Runs line up by name, or in order if each setting has names of its own."""
        order = sorted(range(len(names)), key=lambda number: natural(names[number]))
        curve, pairs = pd.factorize(setting * len(names) + np.argsort(order)[run], sort=True)
        settings, places = np.divmod(pairs, len(names))
        own = names[order][places].astype(str)
        self.by_name = len(names) < min(len(pairs), 2 * int(np.bincount(settings).max()))
        if not self.by_name:
            places = np.arange(len(pairs)) - np.searchsorted(settings, settings)
        limits.check("runs", runs := int(places.max()) + 1)
        limits.check("settings x runs in an experiment", len(self.settings) * runs)
        self.names = np.zeros((len(self.settings), runs), own.dtype)
        self.names[settings, places] = own
        return (settings * runs + places)[curve]

    def shares(self, steps: np.ndarray) -> bool:
        """Whether most runs have a value at each of these steps, from their first to their last."""
        spanned = np.searchsorted(steps, self.last) - np.searchsorted(steps, self.first) + 1
        distinct = np.zeros((self.names.size, len(self.steps)), bool)
        distinct[self.cell, self.at] = True
        return bool(np.mean((distinct.sum(axis=1) == spanned)[self.present]) > 0.5)

    def at_checkpoints(self, steps: np.ndarray, slack: bool) -> Curves:
        """With `slack`, a run may end a few of its own gaps before the last step."""
        size, count = self.names.size, len(steps)
        if size * count > MOST_VALUES:
            raise UserError(
                f"{self.label} has {size:,} settings x runs and {count:,} checkpoints; the limit "
                f"for their product is {MOST_VALUES:,}"
            )
        checkpoint = np.searchsorted(steps, self.steps)[self.at]
        slot, shape = self.cell * (count + 1) + checkpoint, (size, count + 1)
        sound = np.isfinite(self.value)
        failed_at = np.full(size, count)
        np.minimum.at(failed_at, self.cell[~sound], checkpoint[~sound])

        def means(kept: Any) -> np.ndarray:
            sums, counts = (
                np.bincount(slot[kept], weights, size * (count + 1)).reshape(shape)[:, :-1]
                for weights in (self.value[kept], None)
            )
            return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)

        values = means(slice(None) if sound.all() else sound)
        if (empty := np.isnan(values))[self.present].any():
            latest = np.zeros(size * (count + 1), np.int64)
            np.maximum.at(latest, slot, self.at)
            lasts = means(sound & (self.at == latest[slot]))
            source = np.maximum.accumulate(np.where(empty, 0, np.arange(count)), axis=1)
            values = np.where(empty, np.take_along_axis(lasts, source, axis=1), values)
        values[np.arange(count) >= failed_at[:, None]] = np.nan
        gaps = (self.last - self.first) / np.maximum(self.counts - 1, 1)
        end = np.minimum(NEARLY_ALL * steps[-1], steps[-1] - 3 * gaps) if slack else steps[-1]
        stopped = self.present & (self.last < end) & (failed_at == count)
        failed_at[failed_at == count] = -1
        runs = self.names.shape
        return Curves(
            self.settings, self.names, values.reshape(*runs, count), failed_at.reshape(runs),
            stopped.reshape(runs),
        )  # fmt: skip

    def labelling(self) -> list[str]:
        """The swept parameters that are named as if they were learners, environments or metrics."""
        names = (name for name in self.settings.dtype.names or () if plain(name) in NO_PARAMETERS)
        return [name for name in names if len(set(self.settings[name].tolist())) > 1]

    def examples(self) -> list[np.ndarray]:
        """The steps of a few runs, from the one with the fewest values to the one with the most."""
        cells = np.flatnonzero(self.present)
        cells = cells[np.argsort(self.counts[cells], kind="stable")]
        chosen = cells[np.unique(np.linspace(0, len(cells) - 1, 7).astype(int))]
        return [self.steps[np.unique(self.at[self.cell == cell])] for cell in chosen]

    def setting(self, number: int) -> str:
        return setting_name(self.label, self.settings[number])

    def run(self, cell: int) -> str:
        return f"run {self.names.flat[cell]} of {self.setting(cell // self.names.shape[1])}"

    def missing(self) -> list[str]:
        absent, names = self.names == "", self.names[(self.names != "").argmax(axis=0)].diagonal()
        return [
            f"{self.setting(number)} has {np.sum(~absent[number])} of {len(names)} runs"
            + f" (it lacks {listed(names[absent[number]].tolist(), 5)})" * self.by_name
            for number in np.flatnonzero(absent.any(axis=1)).tolist()
        ]


def _checkpoints(learners: list[_Runs]) -> tuple[np.ndarray, np.ndarray, bool]:
    """The steps that are left out, those of the checkpoints, and whether they are the runs' own.

    Checkpoints begin once every run has a value. What some runs have at a shared step before that,
    or untrained at step 0, must not be averaged into their first checkpoint.
    """
    steps = np.unique(np.concatenate([runs.steps for runs in learners]))
    cells = len(steps) * max(runs.names.size for runs in learners)
    few = len(steps) <= limits.LIMITS["checkpoints"] and cells <= MOST_VALUES
    shared = few and all(runs.shares(steps) for runs in learners)
    begun = max(runs.first[runs.present].max() for runs in learners)
    ended = np.median(np.concatenate([runs.last[runs.present] for runs in learners]))
    for runs in learners:
        late = runs.present & (runs.first > ended)
        if late.any() and any(np.median(one.counts[one.present]) > 1 for one in learners):
            cell = int(late.argmax())
            raise UserError(
                f"{runs.run(cell)} begins at step {runs.first[cell]:,}, after most runs have ended "
                f"(by {ended:,.0f}), so no checkpoint could compare them; leave it out, or count "
                "all steps in one unit"
            )
    if not shared:
        fewest = min(np.median((one.counts - (one.first == 0))[one.present]) for one in learners)
        steps = _fairest(learners, int(steps[-1]), begun, int(np.clip(fewest, 1, CHECKPOINTS)))
    return steps[(steps < begun) & (shared | (steps == 0))], steps[steps >= begun], shared


def _fairest(learners: list[_Runs], last: int, begun: int, fewest: int) -> np.ndarray:
    """Evenly spaced steps, a multiple of `fewest`, at which all learners' values are about as old.

    A mean of many values lags half a spacing behind its checkpoint, and one value may lag by none or
    by a whole one. On a rising curve, that would decide a comparison for the learner that lags less.
    """
    examples, found = [runs.examples() for runs in learners if learners[1:]], []
    # Before this, a learner that seldom logs would still show its untrained value.
    trained = max(
        (np.median([own[own > 0].min(initial=last) for own in runs]) for runs in examples),
        default=0,
    )
    for count in range(fewest, CHECKPOINTS + 1, fewest):
        steps = np.unique(np.rint(np.linspace(0, last, count + 1)).astype(np.int64))
        steps = steps[(steps == 0) | (steps >= trained)]
        lags = [np.mean([_lag(own, steps, begun) for own in runs]) for runs in examples]
        found.append((np.ptp(lags) if lags else 0, steps))
        if found[-1][0] <= last / CHECKPOINTS / 2:
            break
    return min(found, key=lambda pair: pair[0])[1]


def _lag(own: np.ndarray, steps: np.ndarray, begun: int) -> float:
    """By how many steps a run's values, logged at `own`, precede the checkpoints that get them."""
    ends, sums = np.searchsorted(own, steps, "right"), np.r_[0, own.cumsum(dtype=float)]
    starts = np.minimum(ends[:-1], ends[1:] - 1)
    lags = steps[1:] - (sums[ends[1:]] - sums[starts]) / (ends[1:] - starts)
    live = (steps[1:] >= begun) & (steps[:-1] < own[-1])
    return float(lags[live].mean()) if live.any() else 0.0


def _arranged(learners: dict[str, _Runs], steps: np.ndarray | None) -> Arranged:
    every, notes, warnings = list(learners.values()), [], []
    chosen = steps is None
    if steps is None:
        early, steps, shared = _checkpoints(every)
    else:
        early = steps[:0]
        shared = all(np.isin(runs.steps, steps).all() for runs in every)
    if not shared:
        notes.append(
            f"each of the {len(steps):,} checkpoints has the mean of a run's values since the one "
            "before, or else its last earlier value"
        )
    curves = {
        runs.label: runs.at_checkpoints(np.r_[early, steps], not shared).from_checkpoint(len(early))
        for runs in every
    }

    def warn(start: str, items: list[str], end: str) -> None:
        if items:
            warnings.append(f"{start}: {first_few(items)}. {end}".strip())

    def named(cells: Any, steps_of: Any) -> list[str]:
        return [
            f"{runs.run(cell)}, at step {steps_of(runs)[cell]:,}"
            for runs in every
            for cell in np.flatnonzero(cells(runs) & runs.present).tolist()
        ]

    warn(
        f"Some runs stop before step {steps[-1]:,}",
        named(lambda runs: curves[runs.label].stopped_early.ravel(), lambda runs: runs.last),
        "Each one's last value stands for the rest of its curve.",
    )
    usual = np.median(np.concatenate([runs.first[runs.present] for runs in every]))
    late = usual if shared else usual + 0.1 * steps[-1]
    warn(
        "Some runs begin late",
        named(lambda runs: runs.first > late, lambda runs: runs.first),
        "Earlier checkpoints are left out for all runs."
        if chosen
        else "They have no value before.",
    )
    warn(
        f"Some runs go on past the last checkpoint, {steps[-1]:,}",
        named(lambda runs: NEARLY_ALL * runs.last > steps[-1], lambda runs: runs.last),
        "Their later values are not used.",
    )
    warn("Some settings lack runs", [line for runs in every for line in runs.missing()], "")
    warn(
        "These columns are parameters, so the best of their values is chosen and reported alone",
        sorted({name for runs in every for name in runs.labelling()}),
        "To compare their values, call the column learner or environment, or keep the rows of one.",
    )
    counts = {label: own.runs.shape[1] for label, own in curves.items()}
    if len(set(counts.values())) > 1:
        warn(
            "Learners have different numbers of runs",
            [f"{k} has {n}" for k, n in counts.items()],
            "",
        )
    repeats = sum(
        len(runs.cell) - len(pd.unique(runs.cell * len(runs.steps) + runs.at)) for runs in every
    )
    if repeats:
        warnings.append(
            f"{repeats:,} values share their run and step with another, and are averaged. If they "
            "are of different runs or settings, add a column that tells them apart."
        )
    return Arranged(steps, curves, notes, warnings)
