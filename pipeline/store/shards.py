"""Shards: files of finished cells, named by what they depend on and never changed.

A shard holds one run of some settings, as `run<run>-<key>-<settings>-<checksum>.npy`. The third
part is a digest of the settings, so shards that hold the same ones need be opened only once.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from pipeline.store import files

SHARD = re.compile(r"run\d+-([0-9a-f]{16})-([0-9a-f]{16})-[0-9a-f]{16}\.npy")
NO_PARAMETERS = np.zeros((1, 0))


def write(
    folder: Path, run: int, key: str, values: np.ndarray, count: int, chunks: Iterable[np.ndarray]
) -> Path:
    """`values` is (settings, real parameters)."""
    settings = xxhash.xxh3_64_hexdigest(values.tobytes())
    return files.write_array(folder, f"run{run:03}-{key}-{settings}", count, chunks)


class Found(NamedTuple):
    """Where each setting of a run lies."""

    paths: list[Path]
    shard: np.ndarray
    """An index into `paths`, or -1."""
    row: np.ndarray

    @property
    def missing(self) -> np.ndarray:
        return self.shard < 0

    def groups(self) -> Iterator[tuple[Path, np.ndarray, np.ndarray]]:
        """Each shard, with the settings that it holds and their rows."""
        for index, path in enumerate(self.paths):
            settings = np.flatnonzero(self.shard == index)
            yield path, settings, self.row[settings]


class ShardIndex:
    """The shards that some folders held when it was made, and those added since.

    `sound` says whether a file may be used. A lookup prefers the files in its `own` folder.
    """

    def __init__(
        self, folders: Iterable[Path], sound: Callable[[Path], bool] | None = None
    ) -> None:
        self._sound = sound
        self._by_key: dict[str, list[tuple[Path, str, str]]] = defaultdict(list)
        self._settings: dict[str, list[bytes]] = {}
        for folder in folders:
            for name in sorted(os.listdir(folder)) if folder.is_dir() else []:
                self._add(folder, name)

    def _add(self, folder: Path, name: str) -> None:
        if match := SHARD.fullmatch(name):
            self._by_key[match[1]].append((folder, name, match[2]))

    def add(self, path: Path) -> None:
        self._add(path.parent, path.name)

    def with_key(self, key: str, own: Path | None = None) -> Iterator[tuple[Path, str]]:
        for folder, name, settings in sorted(self._by_key[key], key=lambda e: (e[0] != own, e[1])):
            if self._sound is None or self._sound(folder / name):
                yield folder / name, settings

    def first(self, key: str, own: Path | None = None) -> Path | None:
        return next((path for path, _ in self.with_key(key, own)), None)

    def finder(
        self, names: Sequence[str], values: np.ndarray, own: Path | None = None
    ) -> Callable[[list[str]], Found]:
        """A function from keys, best first, to the places of these settings (settings, real parameters)."""
        numbers: dict[bytes, int] = {}
        matches: dict[str, tuple[np.ndarray, np.ndarray]] = {}

        def find(keys: list[str]) -> Found:
            found = Found([], np.full(len(values), -1, np.int32), np.zeros(len(values), np.int32))
            left = len(values)
            for path, settings in (shard for key in keys for shard in self.with_key(key, own)):
                if not numbers:
                    numbers.update({row.tobytes(): number for number, row in enumerate(values)})
                if settings not in matches:
                    held = np.array(
                        [numbers.get(row, -1) for row in self._held(path, settings, names)]
                    )
                    matches[settings] = held[held >= 0], np.flatnonzero(held >= 0)
                wanted, rows = matches[settings]
                new = found.shard[wanted] < 0
                if new.any():
                    found.shard[wanted[new]], found.row[wanted[new]] = len(found.paths), rows[new]
                    found.paths.append(path)
                    left -= int(new.sum())
                if not left:
                    break
            return found

        return find

    def _held(self, path: Path, settings: str, names: Sequence[str]) -> list[bytes]:
        if settings not in self._settings:
            try:
                rows = np.load(path, mmap_mode="r")
                values = np.array([rows[name] for name in names]).reshape(len(names), len(rows)).T
            except (ValueError, EOFError):
                raise files.DamagedFile(path) from None
            if xxhash.xxh3_64_hexdigest(values.tobytes()) != settings:
                raise files.DamagedFile(path)
            self._settings[settings] = [row.tobytes() for row in values]
        return self._settings[settings]
