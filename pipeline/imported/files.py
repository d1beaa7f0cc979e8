"""The files of a pattern as one long table, with a row for each value of each run."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.experience.formats.columns import listed, plain
from pipeline.imported import layouts, patterns
from pipeline.imported.arrays import KEYS, as_numbers
from pipeline.imported.layouts import Asked

OWN = ("step", "value", "blank", "row", "file", "time", "tag", "name")
"""The columns that are kept beside labels and parameters while the files are read."""
LEAST_KEPT = 0.1
"""A run that goes back into the first tenth of its steps has not been resumed, but started over."""


class Imported(NamedTuple):
    table: pd.DataFrame
    """`learner` and `environment` if the files name them, `run`, `step`, `value` and parameters."""
    notes: list[str]
    """Lines that say how the files were read."""
    warnings: list[str]


def read(
    pattern: str,
    step: str | None = None,
    value: str | None = None,
    parameters: Sequence[str] | None = None,
    run_names: str | None = None,
) -> Imported:
    """The curves in the files that `pattern` matches. See `patterns.expand`.

    `step` and `value` name columns, or `value` a tag, where the layout leaves a doubt.
    `parameters` lists the columns that tell settings apart, if they should not be inferred.
    `run_names` is a pattern for the names of runs in a chart from Weights & Biases.
    """
    reading = _Reading(pattern, Asked(step, value, tuple(parameters or ())), run_names)
    rows = reading.rows()
    if parameters is None and reading.may_hide_parameters(rows[~rows["blank"]]):
        reading = _Reading(pattern, reading.asked._replace(others=True), run_names)
        rows = reading.rows()
        reading.find_parameters(rows[~rows["blank"]])
    table = reading.in_order(reading.measured(rows))
    return Imported(table, reading.description(table) + reading.notes, reading.warnings)


class _Reading:
    """`keys` are the columns that together tell one curve from another."""

    def __init__(self, pattern: str, asked: Asked, run_names: str | None) -> None:
        self.pattern, self.asked, self.run_names = pattern, asked, run_names
        self.matches = patterns.expand(pattern)
        self.sheets = [layouts.read(match.path, asked) for match in self.matches]
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.keys: list[str] = []
        self.value = self._agreed("value")
        self._agreed("step")
        if empty := patterns.empty_folders(pattern, self.matches):
            self.warnings.append(f"No curve was found in {listed(empty, 6)}.")

    def _agreed(self, part: str) -> str:
        """Files that were given no name for the step or the value must not each pick their own."""
        names = {plain(getattr(sheet, part)): sheet for sheet in reversed(self.sheets)}
        if len(names) > 1:
            one, other = list(names.values())[:2]
            raise UserError(
                f"the {part} is {getattr(one, part) or 'a tag'} in {one.table.place}, but "
                f"{getattr(other, part) or 'a tag'} in {other.table.place}. Give a `{part}` that "
                "all files have, or give each layout a pattern of its own"
            )
        return getattr(self.sheets[0], part)

    def where(self, rows: pd.DataFrame, index: int) -> str:
        return self.sheets[rows["file"].iat[index]].table.where(int(rows["row"].iat[index]))

    def rows(self) -> pd.DataFrame:
        """The rows of all files, in their order."""
        parts = [
            sheet.columns | {f"{n}." * (n in (*OWN, *KEYS)) + n: v for n, v in sheet.others.items()}
            for sheet in self.sheets
        ]
        lengths = [len(part["step"]) for part in parts]
        columns = {"file": np.arange(len(parts)).repeat(lengths)}
        for name in dict.fromkeys(name for part in parts for name in part):
            own = (part.get(name, np.full(n, None)) for part, n in zip(parts, lengths, strict=True))
            columns[name] = np.concatenate(list(own))
        rows = pd.DataFrame({n: pd.Series(v, dtype=v.dtype) for n, v in columns.items()})
        self.others = [name for name in rows if name not in (*OWN, *KEYS)]
        if "tag" in rows and len(rows):
            tags, asked = list(map(str, rows["tag"].unique())), self.asked.value
            self.value = layouts.choose_tag(tags, asked, self.pattern, "tag")
            rows = rows[rows["tag"] == self.value]
        if rows["blank"].all():
            raise UserError(f"the files that match {self.pattern!r} hold no values")
        self.tidy = "run" in rows
        """Whether a column names the runs, so that others may well be parameters."""
        return self._labelled(rows.reset_index(drop=True))

    def _labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add a column for each wildcard, and for what the names of a chart's runs tell."""
        given = pd.DataFrame([match.wildcards for match in self.matches])
        if "seed" in given and "run" not in given:
            given = given.rename(columns={"seed": "run"})
            self.notes.append("{seed} tells runs apart")
        self.wildcards = given = self._numbered(given)
        if "name" in rows:
            codes, names = pd.factorize(rows["name"])
            for name, column in self._by_name(list(names)).items():
                rows[name] = column.to_numpy()[codes]
        elif self.run_names:
            raise UserError(
                f"`run_names` is for charts from Weights & Biases, unlike {self.pattern}"
            )
        for name in rows.columns.intersection(KEYS):
            if (unnamed := (rows[name].isna() & ~rows["blank"]).to_numpy()).any():
                raise UserError(f"{self.where(rows, unnamed.argmax())}: the {name} is not given")
        for name, column in given.items():
            codes, distinct = pd.factorize(column)
            own = pd.Categorical.from_codes(codes[rows["file"]], distinct)
            if name in OWN:
                raise UserError(
                    f"{self.pattern!r} has the wildcard {{{name}}}; give it another name"
                )
            if name in rows and (rows.groupby("file")[name].nunique() > 1).any():
                own = pd.Series(own).astype(str) + "/" + rows[name].astype(str)
            rows[name] = own
        undecided = set(self.others) - set(given) if self.asked.others else set()
        self.keys = [name for name in rows if name not in (*OWN, *undecided)]
        return rows

    def _numbered(self, given: pd.DataFrame) -> pd.DataFrame:
        """The wildcards, with parameters as numbers."""
        numbered = given.apply(lambda own: own if own.name in KEYS else as_numbers(own))
        if len(given.columns) and (twice := numbered.duplicated() & ~given.duplicated()).any():
            same = (numbered == numbered[twice].iloc[0]).all(axis=1)
            raise UserError(
                f"{self.matches[same.argmax()].path} and {self.matches[twice.argmax()].path} spell "
                "the same numbers differently, and so would be one run; rename or leave out one"
            )
        return numbered

    def _by_name(self, names: list[str]) -> pd.DataFrame:
        """Without `run_names`, names such as ppo_0, ppo_1, dqn_0 and dqn_1 give the learners."""
        if self.run_names:
            found = list(map(patterns.expression(self.run_names).fullmatch, names))
            if None in found:
                raise UserError(
                    f"`run_names` is {self.run_names!r}, which does not match the run "
                    f"{names[found.index(None)]!r}"
                )
            return pd.DataFrame([{"run": m[0]} | m.groupdict() for m in found if m])
        parts = pd.Series(names).str.extract(
            r"(?i)^(?P<learner>.*?)[-_ /]*(?:seed|run)?[-_ =]?\d*$"
        )
        counts = parts["learner"].value_counts()
        if len(counts) > 1 and counts.min() > 1:
            return parts.assign(run=names)
        if len(counts) > 1:
            self.warnings.append(
                f"{listed(names, 6)} count as runs of one setting. If they differ by more than "
                "their seeds, say how in `run_names`, as in '{learner}_lr{alpha}_{run}'."
            )
        return pd.DataFrame({"run": names})

    def measured(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Without the rows whose value is blank, and with the steps checked.

        A row that holds nothing else is there for its value, and a blank is how pandas writes NaN.
        So if such blanks go on to the end of a run, it has failed.
        """
        bare = [set(s.unread) <= set(self.keys) and "name" not in s.columns for s in self.sheets]
        kept = ~rows["blank"].to_numpy()
        maybe = np.flatnonzero(np.array(bare)[rows["file"]] & rows["step"].notna().to_numpy())
        if not kept[maybe].all():
            curves = self._curves(rows.iloc[maybe], ["file", *self.keys])
            maybe = maybe[order := np.argsort(curves, kind="stable")]
            begins = (np.diff(curves[order]) > 0) | (np.diff(rows["step"].to_numpy()[maybe]) < 0)
            for part in np.split(maybe, np.flatnonzero(begins) + 1):
                kept[part] |= kept[part[0]] and not np.diff(kept[part].astype(int)).max(initial=0)
            if len(skipped := maybe[~kept[maybe]]):
                self.warnings.append(
                    f"{len(skipped):,} empty values are passed over, the first at "
                    f"{self.where(rows, skipped.min())}. Write nan where a run has failed."
                )
        self._name_empty(rows, rows[kept])
        rows = rows[kept].reset_index(drop=True)
        steps = rows["step"].to_numpy()
        if (wrong := ~((steps >= 0) & (steps < 2**53) & (steps == np.floor(steps)))).any():
            index = int(wrong.argmax())
            shown = "empty" if np.isnan(steps[index]) else f"{steps[index]:g}"
            raise UserError(
                f"{self.where(rows, index)}: {self.sheets[0].step} is {shown}; a step must be a "
                "whole number, 0 or more"
            )
        return rows

    def _name_empty(self, rows: pd.DataFrame, kept: pd.DataFrame) -> None:
        filled = np.bincount(kept["file"], minlength=len(self.matches)) > 0
        runs = [tuple(match.wildcards.values()) for match in self.matches]
        alive = {run for run, own in zip(runs, filled, strict=True) if own}
        empty = [m.path for m, run in zip(self.matches, runs, strict=True) if run not in alive]
        if inner := [key for key in self.keys if key in KEYS and key not in self.wildcards]:
            distinct = (own[inner].dropna().drop_duplicates() for own in (rows, kept))
            every, some = (set(own.itertuples(False)) for own in distinct)
            empty += sorted(" ".join(map(str, labels)) for labels in every - some)
        if empty:
            self.warnings.append(f"There is no value of {self.value} for {listed(empty, 6)}.")

    def _curves(self, rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
        """A number for each row, which is the same where these columns are."""
        if not keys:
            return np.zeros(len(rows), np.int64)
        return rows.groupby(keys, observed=True, dropna=False, sort=False).ngroup().to_numpy()

    def _neighbours(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows that follow one another within a curve, and whether the step grows there."""
        curves = self._curves(rows, self.keys)
        order = np.argsort(curves, kind="stable")
        same = np.diff(curves[order]) == 0
        before, after, steps = order[:-1][same], order[1:][same], rows["step"].to_numpy()
        change = steps[after] - steps[before]
        backwards = np.sum(change < 0) > 2 * np.sum(change > 0)
        return before, after, change < 0 if backwards else change > 0

    def may_hide_parameters(self, rows: pd.DataFrame) -> bool:
        """Whether the rows may be of several settings, which an unread column tells apart."""
        tables = [sheet for sheet in self.sheets if not sheet.columns.keys() & {"time", "name"}]
        return any(sheet.unread for sheet in tables) and (
            self.tidy or not self._neighbours(rows)[2].all()
        )

    def find_parameters(self, rows: pd.DataFrame) -> None:
        """Adds to `keys` the columns that change only between curves, or tell equal steps apart."""
        before, after, grows = self._neighbours(rows)
        codes = {name: pd.factorize(rows[name])[0] for name in self.others if name not in self.keys}
        codes = {n: own for n, own in codes.items() if np.ptp(own) and own.max() < len(own) / 2}
        for name, own in codes.items():
            changes = own[before] != own[after]
            steady = not changes[grows].any() and (grows.any() or not changes.any())
            names_runs = plain(name) in layouts.LABELS["run"].split()
            if steady and (self.tidy or changes.any()) and not names_runs:
                self.keys.append(name)
        codes = {name: own for name, own in codes.items() if not layouts.is_measured(name)}

        def repeats(more: list[str]) -> int:
            return int(rows.duplicated([*self.keys, *more, "step"]).sum())

        more, left = list[str](), repeats([])
        for name in sorted(codes.keys() - self.keys, key=lambda name: (codes[name].max(), name)):
            if left and (fewer := repeats([*more, name])) < left:
                more, left = [*more, name], fewer
        if more and left and self.tidy:
            raise UserError(
                f"{self.pattern}: some runs have several values at one step, and {listed(more)} "
                "may or may not tell their settings apart. List the columns that do as `parameters`"
            )
        self.keys += more * (not left)

    def in_order(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The finished table, in which each run's steps never fall."""
        curves = self._curves(rows, self.keys)
        order = np.argsort(curves, kind="stable")
        steps, values = rows["step"].to_numpy(np.int64, copy=True), rows["value"].to_numpy()
        files, runs, leading, resumed = rows["file"].to_numpy(), [], 0, []
        for index in np.split(order, np.flatnonzero(np.diff(curves[order])) + 1):
            if "time" in rows:
                own = [self._merged(rows, index)]
                steps[own[0]] = steps[own[0]].cumsum()
            else:
                own = self._runs(rows, index, steps, files)
            if sum(map(len, own)) < len(index):
                resumed.append(self.sheets[files[index[-1]]].table.place)
            for number, run in enumerate(own):
                # Several tools write NaN until the first episode has ended.
                first = 0 if "time" in rows else int(np.isnan(values[run]).argmin())
                leading += first
                runs.append((number, run[first:]))
        if resumed:
            (self.warnings if self.sheets[0].value else self.notes).append(
                f"The step goes back in {listed(resumed, 6)}, as in a resumed run, so the later "
                "values replace the earlier ones from there on."
            )
        if leading:
            self.notes.append(f"{leading:,} NaNs before a run's first value are left out")
        index = np.concatenate([run for _, run in runs])
        table = rows[self.keys].take(index).reset_index(drop=True)
        if "run" not in table:
            numbers = np.repeat([number for number, _ in runs], [len(run) for _, run in runs])
            table["run"] = pd.Categorical.from_codes(
                numbers, np.arange(numbers.max() + 1).astype(str)
            )
        for name in table.columns.difference(KEYS):
            table[name] = as_numbers(table[name])
        table = table.assign(step=steps[index], value=values[index])
        first_columns = [name for name in (*KEYS, "step", "value") if name in table]
        return table[first_columns + [name for name in table if name not in first_columns]]

    def _merged(self, rows: pd.DataFrame, index: np.ndarray) -> np.ndarray:
        """The episodes of one run's parallel environments, by time."""
        paths = [self.matches[file].path for file in np.unique(rows["file"].to_numpy()[index])]
        if "run" not in self.keys and len(set(map(os.path.dirname, paths))) > 1:
            raise UserError(
                f"{paths[0]} and {paths[-1]} would be one run's environments, but lie in different "
                "folders. Write {run} in the pattern where runs differ, and * only within a run"
            )
        return index[np.argsort(rows["time"].to_numpy()[index], kind="stable")]

    def _runs(
        self, rows: pd.DataFrame, index: np.ndarray, steps: np.ndarray, files: np.ndarray
    ) -> list[np.ndarray]:
        """One curve's rows as a run, or as several if its steps start over and no run is named.

        Where a run was resumed, the later rows replace all from their first step on.
        """
        parts = np.split(index, np.flatnonzero(np.diff(files[index])) + 1)
        parts = [self._forwards(rows, part, steps) for part in parts]
        if self.sheets[0].value:  # event files are named by the time at which they were begun
            parts.sort(key=lambda part: steps[part[0]])
        runs: list[np.ndarray] = []
        for part in parts:
            pieces = np.split(part, np.flatnonzero(np.diff(steps[part]) < 0) + 1)
            for number, piece in enumerate(pieces):
                last, start = runs.pop() if runs else piece[:0], steps[piece[0]]
                first, end = steps[last[[0, -1]]] if len(last) else (-1, -1)
                if start > first + LEAST_KEPT * (end - first):
                    runs.append(np.r_[last[steps[last] < start], piece])
                elif number and "run" not in self.keys and self.sheets[0].value:
                    runs += [last, piece]
                else:
                    raise UserError(
                        f"{self.where(rows, piece[0])} starts over at step {start:,}, after "
                        f"{self.where(rows, last[-1])} reached {end:,} in the same run. If these are "
                        "two runs, tell them apart by {run} in the pattern or by a column `run`, "
                        "and use * only within a run; if one was abandoned, leave it out"
                    )
        return runs

    def _forwards(self, rows: pd.DataFrame, part: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """One file's rows of a curve, put in order if they were sorted by something else."""
        change = np.diff(steps[part])
        if (falls := np.sum(change < 0)) == 0:
            return part
        sheet = self.sheets[rows["file"].iat[part[0]]]
        place = self.where(rows, part[np.argmax(change < 0) + 1]) if falls > len(part) / 4 else ""
        if (
            place
            and not self.asked.step
            and (rivals := list(filter(layouts.is_step, sheet.unread)))
        ):
            raise UserError(
                f"{place}: {sheet.step} falls here, so it may be an episode's length. Say which of "
                f"{listed([sheet.step, *rivals])} is the step, as `step` or `--step`"
            )
        if len(np.unique(steps[part])) == len(part) and (place or self.tidy):
            return part[np.argsort(steps[part])]
        if falls > 2 * np.sum(change > 0):
            return part[::-1]
        return part

    def description(self, table: pd.DataFrame) -> list[str]:
        sheet, count = self.sheets[0], len(self.sheets)
        parameters = [name for name in table if name not in (*KEYS, "step", "value")]
        unread = dict.fromkeys(name for one in self.sheets for name in one.unread)
        return [
            f"{count:,} file{'s' * (count > 1)}: value from {self.value}; step from {sheet.step}",
            f"parameters: {listed(parameters) or 'none'}",
            f"ignored: {listed([name for name in unread if name not in parameters]) or 'no column'}",
        ]
