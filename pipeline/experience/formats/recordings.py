"""Log files of any format, as the runs that they hold."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pipeline.core import limits
from pipeline.core.digests import digest, file_digest
from pipeline.errors import UserError
from pipeline.experience.formats import minari_log, numpy_log
from pipeline.experience.formats.columns import Chunk
from pipeline.spaces import Space

_BY_SUFFIX = {".npy": "npy", ".npz": "npz", ".parquet": "Parquet", ".pq": "Parquet"}


class LogFile:
    """The name's ending gives the format. A folder is a Minari dataset, and all else is CSV."""

    def __init__(self, written: str) -> None:
        self.path = os.path.expanduser(written)
        self.format = _BY_SUFFIX.get(Path(written).suffix.lower(), "CSV")
        if written.startswith(minari_log.PREFIX) or os.path.isdir(self.path):
            self.path, self.format = minari_log.data_folder(written), "Minari"
        elif not os.path.isfile(self.path):
            raise UserError(f"there is no file {written!r} (paths start at {os.getcwd()})")
        self._digest: tuple[object, str] = (None, "")

    def digest(self) -> str:
        """Of the contents. They are read again only when a file's size or times have changed."""
        with self._reading():
            root = Path(self.path)
            paths = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
            stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, paths)]
            if stamps != self._digest[0]:
                limits.check("bytes in a log file", sum(stamp[0] for stamp in stamps))
                self._digest = stamps, digest(self.format, list(map(file_digest, paths)))
        return self._digest[1]

    @functools.cached_property
    def runs(self) -> int:
        with self._reading():
            count = len(numpy_log.open_npy(self.path)) if self.format == "npy" else 1
        if not 0 < count <= limits.LIMITS["runs"]:
            raise UserError(
                f"{self.path} holds {count:,} runs; it must hold 1 to {limits.LIMITS['runs']:,}"
            )
        return count

    def spaces(self) -> tuple[Space, Space] | None:
        """Of observations and of actions, where the format records them."""
        with self._reading():
            return minari_log.spaces(self.path) if self.format == "Minari" else None

    def chunks(self, run: int) -> Iterator[Chunk]:
        empty = True
        with self._reading():
            for chunk in self._read(run):
                empty = False
                yield chunk
        if empty:
            raise UserError(f"{self.path} has no rows; give it one row per transition")

    def _read(self, run: int) -> Iterator[Chunk]:
        match self.format:
            case "npy":
                return numpy_log.read_npy(self.path, run)
            case "npz":
                return numpy_log.read_npz(self.path)
            case "Minari":
                return minari_log.read(self.path)
            case "Parquet":
                from pipeline.experience.formats import parquet_log

                return parquet_log.read(self.path)
        from pipeline.experience.formats import csv_log

        return csv_log.read(self.path)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """On a damaged file, the libraries raise errors of nearly every kind."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise UserError(f"{self.path} cannot be read as {self.format} ({reason})") from error


class Recording(NamedTuple):
    """One run of a file."""

    file: LogFile
    run: int

    def identity(self) -> list[object]:
        return [self.file.digest(), self.run]

    def chunks(self) -> Iterator[Chunk]:
        return self.file.chunks(self.run)


def recordings(written: list[str]) -> list[Recording]:
    files = {name: LogFile(name) for name in written}
    return [Recording(files[name], run) for name in written for run in range(files[name].runs)]
