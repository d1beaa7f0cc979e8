"""A job's marker lists its files, so that a job on another node can wait until it sees them.

Snakemake's `latency-wait` covers only the marker itself.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline.store import files


def write(marker: Path, paths: Iterable[Path]) -> None:
    """The manifest is the one file that changes under its name, so its checksum is noted."""
    folders: dict[str, dict[str, str | None]] = defaultdict(dict)
    for path in paths:
        folders[str(path.parent)][path.name] = (
            None if path.suffix == ".npy" else files.checksum(path)
        )
    files.write_json(marker, folders)


def wait(marker: Path, seconds: float) -> None:
    """Return when the marker's files are all there, or the time is up."""
    deadline = time.monotonic() + seconds
    for folder, names in files.read_json(marker).items() if seconds else ():
        while not _visible(Path(folder), names) and time.monotonic() < deadline:
            time.sleep(0.2)


def _visible(folder: Path, names: dict[str, str | None]) -> bool:
    # By the listing, since that is how shards are found, and NFS caches it apart from the files.
    listed = set(os.listdir(folder)) if folder.is_dir() else set()
    return names.keys() <= listed and all(
        files.checksum(folder / name) == checksum for name, checksum in names.items() if checksum
    )
