"""Log files of any format, as the runs that they hold."""

import bz2
import contextlib
import functools
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from pipeline.core import limits
from pipeline.core.digests import digest, file_digest
from pipeline.errors import UserError
from pipeline.experience.formats import array_log, in_memory, minari_log
from pipeline.experience.formats.csv_log import CsvTable
from pipeline.experience.formats.json_log import JsonTable
from pipeline.experience.formats.parquet_log import ParquetTable
from pipeline.experience.formats.table import Expected, Table
from pipeline.spaces import Space

FORMATS = {
    "npy": ".npy",
    "npz": ".npz",
    "Parquet": ".parquet .pq",
    "HDF5": ".hdf5 .h5 .hdf",
    "JSON": ".jsonl .ndjson .json",
}
UNREAD = {
    ".xlsx .xlsm .xls .ods": "a spreadsheet; save its sheet as CSV UTF-8",
    ".pkl .pickle .p .joblib .pt .pth": (
        "a pickle, which can run code and so is never opened; load it yourself if you trust it, "
        "and save its arrays with numpy.savez"
    ),
    ".feather .arrow": "an Arrow file; convert it: pandas.read_feather(path).to_parquet(...)",
    ".db .sqlite .sqlite3 .duckdb": "a database; export its table as CSV or Parquet",
    ".mat": "a MATLAB file; write its table as CSV with writetable",
    ".rds .rdata .rda": "an R file; write its table as CSV with write.csv",
    ".tfrecord .tfrecords": "a TFRecord file; read it with TensorFlow, and save it with numpy.savez",
    ".tar .tgz .7z .rar": "an archive; unpack it, and list the logs that it holds",
}


def _zipped(path: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name[-1] != "/" and "__MACOSX" not in name]
        if len(names) != 1:
            raise UserError(f"{path} is an archive of {len(names)} files; unpack it, and list each")
        return archive.open(names[0])


def _zstandard(path: str) -> IO[bytes]:
    import pyarrow as pa

    return io.BufferedReader(pa.CompressedInputStream(pa.OSFile(path), "zstd"))


UNPACKERS: dict[str, Callable[[str], Any]] = {
    ".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _zipped, ".zst": _zstandard
}  # fmt: skip


class LogFile:
    """The name's ending gives the format. A folder is a Minari dataset, and all else is CSV."""

    def __init__(self, written: str) -> None:
        self.path, self.held = os.path.expanduser(written), in_memory.HELD.get(written)
        self._digest: tuple[object, str] = (None, "")
        name = Path(written.lower())
        self.packing = name.suffix if name.suffix in UNPACKERS else ""
        ending = Path(name.stem).suffix if self.packing else name.suffix
        self.format = next((kind for kind in FORMATS if ending in FORMATS[kind].split()), "CSV")
        if self.held:
            self.path, self.format = f"the {self.held.kind}", "a table"
        elif written.startswith(minari_log.PREFIX) or os.path.isdir(self.path):
            self.path, self.format = minari_log.data_folder(written), "Minari"
        elif not os.path.isfile(self.path):
            raise UserError(f"there is no file {written!r} (paths start at {os.getcwd()})")
        elif unread := [what for endings, what in UNREAD.items() if ending in endings.split()]:
            raise UserError(f"{self.path} is {unread[0]}")
        elif self.packing and self.format not in ("CSV", "JSON"):
            raise UserError(f"{self.path} is compressed {self.format}; unpack it first")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LogFile) and (self.path, self.held) == (other.path, other.held)

    def __hash__(self) -> int:
        return hash(self.path)

    def digest(self) -> str:
        """A digest of the contents, which are read again only when a file's size or times change."""
        if self.held:
            return self.held.name
        with self.reading():
            root = Path(self.path)
            paths = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
            stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(os.stat, paths)]
            if stamps != self._digest[0]:
                limits.check("bytes in a log file", sum(stamp[0] for stamp in stamps))
                self._digest = stamps, digest(self.format, list(map(file_digest, paths)))
        return self._digest[1]

    @functools.cached_property
    def runs(self) -> int:
        with self.reading():
            count = len(array_log.open_npy(self.path)) if self.format == "npy" else 1
        if not 0 < count <= limits.LIMITS["runs"]:
            raise UserError(
                f"{self.path} holds {count:,} runs; it must hold 1 to {limits.LIMITS['runs']:,}"
            )
        return count

    def spaces(self) -> tuple[Space, Space] | None:
        """The spaces of observations and of actions, where the format records them."""
        with self.reading():
            return minari_log.spaces(self.path) if self.format == "Minari" else None

    def table(self, run: int, expected: Expected) -> Table:
        if self.held:
            return array_log.ArrayTable.of(self.path, self.held.columns)
        match self.format:
            case "npy":
                return array_log.npy(self.path, run)
            case "npz":
                return array_log.npz(self.path)
            case "HDF5":
                return array_log.hdf5(self.path)
            case "Minari":
                return minari_log.MinariTable(self.path)
            case "Parquet":
                return ParquetTable(self.path)
            case "JSON":
                return JsonTable(self.path, self.open)
        return CsvTable(self.path, self.open, expected)

    def open(self) -> IO[bytes]:
        """Its bytes, unpacked."""
        return UNPACKERS[self.packing](self.path) if self.packing else open(self.path, "rb")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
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


def recordings(written: list[str]) -> list[Recording]:
    files = {name: LogFile(name) for name in written}
    return [Recording(files[name], run) for name in written for run in range(files[name].runs)]
