"""Logs in NumPy's files: an .npz of columns, or a structured .npy such as the ACE authors' own."""

import math
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.core import limits
from pipeline.errors import UserError
from pipeline.experience.formats import columns
from pipeline.experience.formats.columns import CHUNK_CELLS, FLAGS, PROBABILITY, Chunk

AUTHORS_FIELDS = {
    "s_t": "observation",
    "a_t": "action",
    "r_tp1": "reward",
    "s_tp1": "next_observation",
    "terminal": "terminated",
}
UNWRITTEN_ROWS = 1000

Fields = dict[str, list[np.ndarray]]


def open_npy(path: str) -> np.ndarray:
    """(runs, steps), mapped. Mapping refuses pickled objects."""
    runs = np.lib.format.open_memmap(path, mode="r")
    if not runs.dtype.names or runs.ndim not in (1, 2):
        raise UserError(
            f"{path} holds {runs.dtype} in the shape {runs.shape}; a log in an .npy file is a "
            f"structured array (runs, steps), with fields such as {', '.join(AUTHORS_FIELDS)}"
        )
    return np.atleast_2d(runs)


def read_npy(path: str, run: int) -> Iterator[Chunk]:
    rows, place = np.asarray(open_npy(path)[run]), f"{path}, run {run}"
    arrays = {AUTHORS_FIELDS.get(name, name): rows[name] for name in rows.dtype.names or ()}
    if "s_t" in (rows.dtype.names or ()):
        # The authors' script fills a zeroed file in place, and has no time limit.
        if len(rows) >= UNWRITTEN_ROWS and not any(rows[-UNWRITTEN_ROWS:].tobytes()):
            raise UserError(
                f"{place} ends in rows of zeros, so it was never finished; make it again"
            )
        arrays.setdefault("truncated", np.broadcast_to(False, len(rows)))
    found = columns.locate(list(arrays), path)
    values = list(arrays.values())
    return _chunks({field: [values[at] for at in found[field]] for field in found}, place)


def read_npz(path: str) -> Iterator[Chunk]:
    """The arrays are unpacked into a temporary folder and mapped, so none is ever in memory."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        members = archive.infolist()
        limits.check("bytes in a log file", sum(member.file_size for member in members))

        def mapped(position: int) -> np.ndarray:
            copy = Path(folder, f"{position}.npy")
            with archive.open(members[position]) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
            return np.atleast_1d(np.asarray(np.lib.format.open_memmap(copy, mode="r")))

        names = [member.filename.removesuffix(".npy") for member in members]
        found = columns.locate(names, path, optional=(PROBABILITY, "next_observation"))
        yield from _chunks({field: list(map(mapped, at)) for field, at in found.items()}, path)


def _chunks(fields: Fields, place: str) -> Iterator[Chunk]:
    """Without next observations, each episode has one observation more than it has actions."""
    count, sequences = len(fields["action"][0]), "next_observation" not in fields
    seen = fields.pop("observation") if sequences else []
    for field, parts in fields.items():
        if wrong := [len(part) for part in parts if len(part) != count]:
            raise UserError(f"{place}: {field} has {wrong[0]} rows, but action has {count}")
    width = sum(math.prod(part.shape[1:]) for parts in (seen, *fields.values()) for part in parts)
    size = CHUNK_CELLS // (width + 1) + 1
    spans = [range(first, min(first + size, count)) for first in range(0, count, size)]

    def take(field: str, rows: range) -> np.ndarray:
        return columns.joined(field, [p[rows.start : rows.stop] for p in fields[field]], place)

    def ends(rows: range) -> np.ndarray:
        flagged = np.any([take(flag, rows) == 1 for flag in FLAGS], axis=0)
        return flagged | (np.arange(rows.start, rows.stop) == count - 1)

    if sequences and count:
        episodes = sum(int(ends(rows).sum()) for rows in spans)
        for part in seen:
            if len(part) == count:
                steps = next(rows[ends(rows).argmax()] for rows in spans if ends(rows).any()) + 1
                raise columns.refuse_lengths(f"{place}: episode 0", steps, steps)
            if len(part) != count + episodes:
                raise UserError(
                    f"{place}: {episodes} episodes with {count} actions need {count + episodes} "
                    f"observations, and there are {len(part)}; or else add next_observation"
                )
    earlier = 0
    for rows in spans:
        found = {field: take(field, rows) for field in fields}
        if sequences:
            last = ends(rows)
            at = np.arange(rows.start, rows.stop) + earlier + last.cumsum() - last
            earlier += last.sum()
            for shift, field in enumerate(columns.VECTORS):
                found[field] = columns.joined(field, [part[at + shift] for part in seen], place)
        yield Chunk(found, f"{place}, row", rows)
