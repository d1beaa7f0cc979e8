"""Where compiled code is kept. All of it is safe to delete, and everything works without it."""

import contextlib
import os
import uuid
from pathlib import Path

import platformdirs
import xxhash

__incidental__ = True

_CHECKSUM_BYTES = 8


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("OFFTRACE_CACHE") or platformdirs.user_cache_dir("offtrace"), name)


def read_cached(path: Path) -> bytes | None:
    """What `write_cached` put there, or None if the file is missing, unreadable or damaged."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_CHECKSUM_BYTES] == _checksum(path, content := stored[_CHECKSUM_BYTES:]):
            return content
    return None


def write_cached(path: Path, content: bytes) -> None:
    """Write a file of the cache, whole or not at all. A full or read-only cache is passed over."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            partial.write_bytes(_checksum(path, content) + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name too, so one entry cannot pass for another."""
    return xxhash.xxh3_64_digest(path.name.encode() + content)
