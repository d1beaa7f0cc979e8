"""Files that appear whole or not at all, and carry their checksum in their name."""

import contextlib
import io
import itertools
import json
import mmap
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from pipeline.errors import UserError

TABLE = re.compile(r".+-(settings|cells|performance)-[0-9a-f]{16}\.npy")
TEMPORARY = re.compile(r"\.offtrace-[0-9a-f]{32}\.partial")
WINDOW_BYTES = 2**25


class DamagedFile(UserError):
    def __init__(self, path: Path, state: str = "damaged") -> None:
        super().__init__(f"{path} is {state}; run snakemake to compute it again")
        self.path = path


@contextlib.contextmanager
def temporary(folder: Path) -> Iterator[Path]:
    """A name to write under before renaming. Whatever is left under it is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".offtrace-{uuid.uuid4().hex}.partial"
    try:
        yield path
    finally:
        _remove(path)


def remove_temporaries(folder: Path) -> None:
    """Clear what a kill left. Nothing may be writing to the folder."""
    for path in folder.glob(".offtrace-*.partial"):
        if TEMPORARY.fullmatch(path.name):
            _remove(path)


def is_plain(path: Path) -> bool:
    """Whether it is a regular file. offtrace makes no symbolic links, so those are the user's."""
    return path.is_file() and not path.is_symlink()


def read_json(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty dict if it holds none."""
    with contextlib.suppress(OSError, ValueError):
        if isinstance(data := json.loads(path.read_bytes()), dict):
            return data
    return {}


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, data: Any, indent: int | None = None) -> None:
    with temporary(path.parent) as partial:
        partial.write_text(json.dumps(data, indent=indent), encoding="utf-8")
        partial.replace(path)


def write_array(folder: Path, stem: str, count: int, chunks: Iterable[np.ndarray]) -> Path:
    """Stream `count` rows into `<stem>-<checksum>.npy`.

    Plain writes, not a memmap: a full disk is then an OSError rather than SIGBUS. There is no
    fsync, since the checksum exposes a file that a power cut left incomplete.
    """
    chunks, state = iter(chunks), xxhash.xxh3_64()
    header = _header(first := next(chunks), count)
    with temporary(folder) as partial:
        with open(partial, "wb") as file:
            pieces = (np.frombuffer(chunk, np.uint8) for chunk in itertools.chain([first], chunks))
            for piece in itertools.chain([memoryview(header)], (piece.data for piece in pieces)):
                state.update(piece)
                file.write(piece)
            if file.tell() != len(header) + count * first.dtype.itemsize:
                raise UserError(f"{folder / stem} did not get the {count} rows that were planned")
        path = folder / f"{stem}-{state.hexdigest()}.npy"
        # Keeping an equal file keeps its other names as links to the same data.
        return path if checksum(path) == state.hexdigest() else partial.replace(path)


def _header(first: np.ndarray, count: int) -> bytes:
    """Names beyond Latin-1 need version 3.0 of the format, whose header NumPy does not write alone."""
    description = np.lib.format.header_data_from_array_1_0(first) | {"shape": (count,)}
    with contextlib.suppress(UnicodeEncodeError):
        np.lib.format.write_array_header_1_0(header := io.BytesIO(), description)
        return header.getvalue()
    magic, text = np.lib.format.magic(3, 0), repr(description).encode()
    text += b" " * (-(len(magic) + 4 + len(text) + 1) % 64) + b"\n"
    return magic + len(text).to_bytes(4, "little") + text


@contextlib.contextmanager
def linked(source: Path, folder: Path) -> Iterator[Path]:
    """A temporary second name for a file, or a copy where the file system has no hard links."""
    with temporary(folder) as partial:
        try:
            os.link(source, partial)
        except OSError:
            shutil.copyfile(source, partial)
        yield partial


def checksum(path: Path) -> str | None:
    """A file's checksum, or None if it is missing. It is read in windows, to bound the memory."""
    state = xxhash.xxh3_64()
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            for start in range(0, size, WINDOW_BYTES):
                length = min(WINDOW_BYTES, size - start)
                with mmap.mmap(file.fileno(), length, prot=mmap.PROT_READ, offset=start) as window:
                    state.update(window)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None
    return state.hexdigest()


def promised_checksum(path: Path) -> str:
    """The checksum in a shard's or a table's name."""
    return path.stem[-16:]


def stamp(path: Path) -> list[int] | None:
    """A cheap value that changes whenever the file does."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def verify(path: Path) -> None:
    found = checksum(path)
    if found != promised_checksum(path):
        raise DamagedFile(path, "damaged" if found else "missing")


def open_array(path: Path) -> np.ndarray:
    """A read-only memmap of a file whose checksum is right."""
    verify(path)
    return np.load(path, mmap_mode="r")
