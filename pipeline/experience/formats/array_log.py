"""Logs that are an array for each column: NPZ, HDF5, a structured .npy, or arrays in memory."""

import contextlib
import functools
import importlib.util
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats.columns import FLAGS, listed, plain
from pipeline.experience.formats.table import BATCH_CELLS, Batch, Fields, Table

UNWRITTEN_ROWS = 1000
HEADER_BYTES = 2**20
"""The longest header of a structured .npy, which names every column: enough for about 30,000."""
SPLITS = r"^(indices|lengths)$|(episode|ep|traj|trajectory)_(ends|lens|lengths?|offsets)$"
PADDING = np.iinfo(np.int64).min
"""The action of the rows that fill up a shorter run in an array (runs, steps)."""

Opener = Callable[[], contextlib.AbstractContextManager[Callable[[str], Any]]]
"""Opens the file, and gives a function from a name to an array that can be sliced."""


class ArrayTable(Table):
    """Without next observations, each episode may have one observation more than it has actions.

    An array with an entry for each episode may give the episodes' lengths or where they are split,
    as `indices` does in the rollouts of imitation. Flags may then be given for each episode too.
    """

    def __init__(self, place: str, names: list[str], opener: Opener) -> None:
        self.place, self.names, self.opener = place, names, opener

    @classmethod
    def of(cls, place: str, arrays: Mapping[str, np.ndarray]) -> "ArrayTable":
        return cls(place, list(arrays), lambda: contextlib.nullcontext(arrays.__getitem__))

    def completed(self, fields: Fields) -> Fields:
        splits = [name for name in self.names if re.search(SPLITS, plain(name))]
        if splits and not fields.keys() & {"episode", "is_first"}:
            with self.opener() as array:
                if len(array(splits[0])) < len(array(fields["action"][0])):
                    return fields | {"episode": splits[:1]}
        return fields

    def _by_row(self, parts: dict[str, list[Any]], fields: Fields, count: int) -> None:
        """Replaces, in `parts`, the arrays that have an entry for each episode."""
        field = "episode" if "episode" in parts else "is_first"
        if field not in parts or len(parts[field][0]) >= count:
            return
        given, name = np.ravel(parts[field][0][:]), fields[field][0]
        if given.dtype.kind == "b":
            return
        if "len" in name.lower():
            bounds = np.r_[0, given.cumsum()]
        else:
            # Where the last end is the last row, ends are rows of the episode, not of the next.
            given = given + ("end" in name.lower() and given[-1] == count - 1)
            bounds = np.r_[
                [0] * int(0 not in given[:1]), given, [count] * int(count not in given[-1:])
            ]
        lengths = np.diff(bounds)
        if bounds[-1] != count or (lengths < 1).any() or (lengths % 1).any():
            raise UserError(
                f"{self.place}: {name} has {len(given)} entries ({listed(given.tolist(), 5)}), and "
                f"action has {count} rows. It must have an entry for each row, or else hold the "
                "episodes' lengths or the rising numbers of the rows that split them"
            )
        del parts[field]
        parts["episode"] = [np.repeat(np.arange(len(lengths)), lengths.astype(np.int64))]
        for flag in parts.keys() & FLAGS:
            if len(parts[flag][0]) == len(lengths):
                by_row = np.zeros(count)
                by_row[bounds[1:].astype(np.int64) - 1] = np.ravel(parts[flag][0][:])
                parts[flag] = [by_row]

    def batches(self, fields: Fields) -> Iterator[Batch]:
        with self.opener() as array:
            parts = {field: list(map(array, names)) for field, names in fields.items()}
            lead = "action" if "action" in parts else next(iter(parts))
            count = len(parts[lead][0])
            self._by_row(parts, fields, count)
            width = sum(math.prod(one.shape[1:]) for group in parts.values() for one in group)
            longer = "next_observation" not in parts and any(
                len(part) != count for part in parts.get("observation", [])
            )
            seen = parts.pop("observation") if longer else []
            for field, group in parts.items():
                if wrong := [len(part) for part in group if len(part) != count]:
                    raise UserError(
                        f"{self.place}: {field} has {wrong[0]} rows, but {lead} has {count}"
                    )
            at = self._positions(parts, seen, count) if longer and count else np.zeros(0, int)
            for first in range(0, count, size := BATCH_CELLS // width + 1):
                rows = slice(first, min(first + size, count))
                found = {field: [part[rows] for part in group] for field, group in parts.items()}
                if longer:
                    own = at[rows]
                    spans = [part[own[0] : own[-1] + 2] for part in seen]
                    found["observation"] = [span[own - own[0]] for span in spans]
                    found["next_observation"] = [span[own - own[0] + 1] for span in spans]
                yield Batch(found, range(count)[rows])

    def _positions(self, parts: dict[str, list[Any]], seen: list[Any], count: int) -> np.ndarray:
        """The index of each row's observation, where every episode's last one is kept too."""
        last = np.arange(count) == count - 1
        for flag in parts.keys() & {"terminated", "truncated", "done"}:
            last |= parts[flag][0][:].reshape(count) == 1
        for going in parts.get("not_done", []):
            last |= going[:].reshape(count) == 0
        for first in parts.get("is_first", []):
            last[:-1] |= first[1:].reshape(count - 1) == 1
        for ids in parts.get("episode", []):
            last[:-1] |= (ids[1:] != ids[:-1]).reshape(count - 1)
        if wrong := [len(part) for part in seen if len(part) != count + last.sum()]:
            raise UserError(
                f"{self.place}: {last.sum()} episodes with {count} actions need {count} or "
                f"{count + last.sum()} observations, and there are {wrong[0]}"
            )
        return np.arange(count) + last.cumsum() - last


def open_npy(path: str) -> np.ndarray:
    """(runs, steps), mapped. Mapping refuses pickled objects."""
    runs = np.lib.format.open_memmap(path, mode="r", max_header_size=HEADER_BYTES)
    if not runs.dtype.names or runs.ndim not in (1, 2):
        raise UserError(
            f"{path} holds {runs.dtype} in the shape {runs.shape}; a log in an .npy file is a "
            "structured array (runs, steps). Save plain arrays under their names with numpy.savez"
        )
    return np.atleast_2d(runs)


def npy(path: str, run: int) -> Table:
    rows, place = np.asarray(open_npy(path)[run]), f"{path}, run {run}"
    names = rows.dtype.names or ()
    # The ACE authors' script fills a zeroed file in place.
    if "s_t" in names and len(rows) >= UNWRITTEN_ROWS and not any(rows[-UNWRITTEN_ROWS:].tobytes()):
        raise UserError(f"{place} ends in rows of zeros, so it was never finished; make it again")
    if "action" in names and len(rows) and np.all(rows["action"][-1] == PADDING):
        rows = rows[: np.argmax((rows["action"] == PADDING).reshape(len(rows), -1)[:, 0])]
    table = ArrayTable.of(place, {name: rows[name] for name in names})
    table.autoreset = "same_step" if "s_tp1" in names else None
    return table


def npz(path: str) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    limits.check("bytes in a log file", sum(member.file_size for member in members.values()))

    @contextlib.contextmanager
    def opener() -> Iterator[Callable[[str], np.ndarray]]:
        """Arrays are unpacked into a temporary folder and mapped, so none is ever in memory."""
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:

            @functools.cache
            def mapped(name: str) -> np.ndarray:
                copy = Path(folder, f"{list(members).index(name)}.npy")
                with archive.open(members[name]) as packed, copy.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                return np.atleast_1d(np.asarray(np.lib.format.open_memmap(copy, mode="r")))

            yield mapped

    return ArrayTable(path, list(members), opener)


def hdf5(path: str) -> Table:
    """In D4RL's layout: a dataset for each column, with all episodes one after another."""
    if not importlib.util.find_spec("h5py"):
        raise UserError(f"{path} is HDF5, which needs an extra: pip install 'offtrace[hdf5]'")
    import h5py

    @contextlib.contextmanager
    def opener() -> Iterator[Callable[[str], Any]]:
        with h5py.File(path, "r") as file:
            yield file.__getitem__

    names: list[str] = []
    with h5py.File(path, "r") as file:
        file.visititems(lambda name, item: names.extend([name] * bool(getattr(item, "shape", ()))))
    return ArrayTable(path, names, opener)
