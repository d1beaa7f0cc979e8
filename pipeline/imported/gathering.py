"""The curves of one experiment, with the same checkpoints and number of runs for every setting.

What is read from files is cached under a digest of their paths and contents, so planning and jobs
need neither pandas nor the time to read them again.
"""

import functools
import json
import os
import pickle
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xxhash

from pipeline.core import limits
from pipeline.core.cache_folder import cache_folder, read_cached, write_cached
from pipeline.core.digests import digest, file_digest
from pipeline.core.sources import module_digest
from pipeline.errors import UserError, choices
from pipeline.imported import patterns

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.imported.arrays import Arranged, Curves
    from pipeline.imported.files import Imported

__incidental__ = True  # what it produces is digested

READING = ("files", "step", "value", "parameters", "run_names")
"""The keys of a `curves` learner that `files.read` takes."""
UNNAMED = "curves"
"""The label of curves whose learner has no name."""

Readings = Mapping[str, Mapping[str, Any]]
"""The keys of each `curves` learner, by its label."""


class Sizes(NamedTuple):
    """What the experiment's keys of these names ask for. With None, the curves decide."""

    runs: int | None = None
    steps: int | None = None
    checkpoint_every: int | None = None
    beside_others: bool = False
    """Whether other learners share the checkpoints, so that none may be left out."""


class Block(NamedTuple):
    """One learner's curves."""

    settings: np.ndarray
    """(settings,), structured, with a field for each parameter."""
    values: np.ndarray
    """(settings, runs, checkpoints): NaN from a failure on, and at step 0 if no value is that early."""
    diverged_at: np.ndarray
    """(settings, runs): the step of the first checkpoint that a failure spoils, or -1."""

    def digest(self, steps: np.ndarray) -> str:
        arrays = steps, *self
        return digest(
            [[str(a.dtype), a.shape, xxhash.xxh3_128_hexdigest(a.tobytes())] for a in arrays]
        )


class Gathered(NamedTuple):
    steps: np.ndarray
    runs: int
    learners: dict[str, Block]
    notes: list[str]
    """Lines that say how the curves were read."""
    warnings: list[str]


_LATEST: dict[str, Gathered] = {}


def from_table(table: "pd.DataFrame", sizes: Sizes) -> dict[str | None, Gathered]:
    """For each environment in a long table, or for None if it names none."""
    from pipeline.imported.arrays import arrange

    steps = None
    if sizes.steps or sizes.checkpoint_every:
        last = sizes.steps or max(int(one.steps[-1]) for one in arrange(table).values())
        every = sizes.checkpoint_every or -(-last // 20)
        limits.check("checkpoints", -(-last // every) + 1)
        steps = np.r_[np.arange(0, last, every), last]
    return {name: _balanced(one, sizes) for name, one in arrange(table, steps, UNNAMED).items()}


def key_of(readings: Readings, sizes: Sizes) -> str:
    """A digest of all that `from_files` depends on."""
    files = [_contents(one["files"]) for one in readings.values()]
    return digest(list(readings.items()), sizes, files, module_digest(__name__))


def from_files(readings: Readings, sizes: Sizes, key: str) -> Gathered:
    """`key` is what `key_of` gave when the work was planned."""
    if (gathered := _LATEST.get(key)) is None:
        path = cache_folder("curves") / key
        if (stored := read_cached(path)) is None:
            stored = pickle.dumps(_gather(readings, sizes))
            if key_of(readings, sizes) != key:
                raise UserError("a file of curves changed during this run; run it again")
            write_cached(path, stored)
        _LATEST.clear()
        _LATEST[key] = gathered = pickle.loads(stored)
    return gathered


def read(reading: Mapping[str, Any]) -> "Imported":
    """One learner's files as a long table. Experiments that share the files read them only once."""
    asked = json.dumps([reading.get(name) for name in READING])
    return _read(asked, _contents(reading["files"]))


@functools.lru_cache(4)
def _read(asked: str, contents: str) -> "Imported":
    from pipeline.imported import files

    return files.read(*json.loads(asked))


def _contents(pattern: str) -> str:
    matches = patterns.expand(pattern)
    files = [[m.path, os.path.isfile(m.path) and file_digest(m.path)] for m in matches]
    return digest(files, patterns.empty_folders(pattern, matches))


def as_label(name: Any) -> str:
    """A name from the files, as one that a folder can have."""
    safe = re.sub(r"[/\\\x00-\x1f\x7f]|\.\.|^\.", "_", str(name))
    return safe.encode(errors="replace")[:120].decode(errors="ignore")


def environments(table: "pd.DataFrame") -> list[str]:
    return list(map(str, table["environment"].unique())) if "environment" in table else []


def _gather(readings: Readings, sizes: Sizes) -> Gathered:
    """Files that name several learners give their own labels in the place of the config's."""
    import pandas as pd

    tables, labels, notes, warnings = [], set(), list[str](), list[str]()
    for label, reading in readings.items():
        imported = read(reading)
        table = _in_environment(imported.table, reading)
        table = table if "learner" in table else table.assign(learner=label)
        names = list(table["learner"].unique())
        renamed = {one: as_label(one) if names[1:] or label == UNNAMED else label for one in names}
        for own in renamed.values():
            if own in labels:
                raise UserError(f"two learners' curves would have the label {own!r}; rename one")
            labels.add(own)
        tables.append(table.assign(learner=table["learner"].map(renamed)))
        start = f"{label}: " * (len(readings) > 1)
        notes += [start + line for line in imported.notes]
        warnings += [start + line for line in imported.warnings]
    gathered = from_table(pd.concat(tables, ignore_index=True), sizes)[None]
    return gathered._replace(notes=notes + gathered.notes, warnings=warnings + gathered.warnings)


def _in_environment(table: "pd.DataFrame", reading: Mapping[str, Any]) -> "pd.DataFrame":
    found, wanted = environments(table), reading.get("environment")
    if (wanted is None and found[1:]) or wanted not in (None, *found):
        raise UserError(
            f"{reading['files']!r} names {len(found)} environments, and an experiment has one. "
            f"Pick it with this learner's key `environment`. {choices(wanted or '', found)}"
        )
    kept = table[table["environment"].astype(str) == wanted] if wanted else table
    return kept.drop(columns="environment", errors="ignore")


def _balanced(arranged: "Arranged", sizes: Sizes) -> Gathered:
    """Every setting gets the same number of runs, since a choice among unequal ones favours luck.

    Unless `sizes` says otherwise, that is the fewest of any setting which has half of the most
    that its learner has. Settings with fewer are left out. Whatever is left out is named.
    """
    from pipeline.imported.arrays import first_few, setting_name

    counts = {label: (own.runs != "").sum(axis=1) for label, own in arranged.learners.items()}
    runs = sizes.runs or min(int(own[2 * own >= own.max()].min()) for own in counts.values())
    steps, learners, short, spare = arranged.steps, {}, list[str](), list[str]()
    for label, own in arranged.learners.items():
        if not (kept := counts[label] >= runs).any():
            if sizes.beside_others or all(one.max() < runs for one in counts.values()):
                most = counts[label].max()
                raise UserError(f"`runs` is {runs}, but no setting of {label} has more than {most}")
            short.insert(0, f"all of {label}")
            continue
        # The runs that most settings have come first, and those that are kept stay in their order.
        present = own.runs != ""
        order = np.argsort(-(present * present[kept].sum(axis=0)), axis=1, kind="stable")
        cells = np.flatnonzero(kept)[:, None], np.sort(order[kept, :runs], axis=1)
        short += [setting_name(label, setting) for setting in own.settings[~kept]]
        present[cells] = present[~kept] = False
        spare += _runs_named(label, own, present)
        failed_at = own.failed_at[cells]
        diverged_at = np.where(failed_at < 0, -1, steps[failed_at])
        learners[label] = Block(own.settings[kept], own.values[cells], diverged_at)
    warnings = list(arranged.warnings)
    if short:
        warnings.append(f"Settings with fewer than {runs} runs are left out: {first_few(short)}.")
    if spare:
        warnings.append(
            f"Every setting is judged on {runs} run{'s' * (runs > 1)}, so these are not used: "
            f"{first_few(spare)}. With more `runs`, the settings that lack them are left out instead."
        )
    return _once_begun(Gathered(steps, runs, learners, arranged.notes, warnings), sizes)


def _once_begun(gathered: Gathered, sizes: Sizes) -> Gathered:
    """Leave out the checkpoints before some run's first value, since nothing could stand for it."""
    steps, late = gathered.steps, {}
    for label, (_, values, diverged_at) in gathered.learners.items():
        sound = (diverged_at[..., None] < 0) | (diverged_at[..., None] > steps)
        late[label] = int((np.isnan(values) & sound).any(axis=(0, 1)).sum())
    label, first = max(late.items(), key=lambda item: item[1])
    if first == len(steps) or not steps[-1]:
        raise UserError(f"{label} has runs without a value after step 0 and by step {steps[-1]:,}")
    if not sizes.beside_others:
        blocks = gathered.learners.items()
        learners = {label: own._replace(values=own.values[..., first:]) for label, own in blocks}
        return gathered._replace(steps=steps[first:], learners=learners)
    if first > 1:
        raise UserError(
            f"{label} has runs without a value by the checkpoint at step {steps[first - 1]:,}, and "
            f"none is taken from the future; make `checkpoint_every` {steps[first]:,} or more"
        )
    return gathered


def _runs_named(label: str, curves: "Curves", cells: np.ndarray) -> list[str]:
    """A run that every setting has is named once, and any other with its setting."""
    from pipeline.imported.arrays import setting_name

    named = []
    for run in np.flatnonzero(cells.any(axis=0)):
        if cells[:, run].all() and len(set(curves.runs[:, run])) == 1:
            named.append(f"run {curves.runs[0, run]} of {label}")
        else:
            settings = np.flatnonzero(cells[:, run]).tolist()
            named += [
                f"run {curves.runs[n, run]} of {setting_name(label, curves.settings[n])}"
                for n in settings
            ]
    return named
